"""ST-GCN (Yan, Xiong and Lin 2018), as Guo, Zhu, Tian and Zhu 2025 use it to recognise miners' unsafe behaviour.

Graph convolutions mix neighbouring joints, and plain ones mix neighbouring frames.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, ClassVar

from einops import rearrange, reduce
from torch import Tensor, nn

from poseseg.blocks import STGCNBlock
from poseseg.models.stgcn.graph import Partition, adjacency
from poseseg.tasks.actions import ActionClassifier


class GraphNetwork(nn.Module):
    """(B, 3, T, V) or (B, 3, T, V, people) to logits (B, classes). A block that widens the maps halves their time."""

    def __init__(self, widths: Sequence[int], graph: Tensor, classes: int, dropout: float, importance: bool) -> None:
        super().__init__()
        self.backbone = nn.ModuleDict(
            {
                "norm": nn.BatchNorm1d(3 * graph.shape[-1]),
                "blocks": nn.Sequential(
                    STGCNBlock(3, widths[0], graph, residual=False, edge_importance=importance),
                    *(
                        STGCNBlock(
                            source, target, graph, 1 + (target > source), dropout=dropout, edge_importance=importance
                        )
                        for source, target in pairwise(widths)
                    ),
                ),
            }
        )
        self.classifier = nn.Linear(widths[-1], classes)

    def forward(self, windows: Tensor) -> Tensor:
        windows = windows if windows.ndim == 5 else windows[..., None]
        x = self.backbone["norm"](rearrange(windows, "b c t v m -> (b m) (v c) t"))
        x = self.backbone["blocks"](rearrange(x, "n (v c) t -> n c t v", c=3))
        return self.classifier(reduce(x, "(b m) c t v -> b c", "mean", m=windows.shape[4]))


class STGCN(ActionClassifier):
    """Actions from poses. `STGCN()` is the paper's model, untrained; `from_pretrained()` gives a small one.

    Args:
        partition: How a joint's neighbours are grouped: all as one, apart from itself, or also by inward and outward.
        edge_importance: Learn a factor for every edge in every block.
        dropout: After each block but the first.

    >>> import numpy as np
    >>> standing_still = np.tile(np.random.default_rng(0).uniform(0, 100, (17, 2)), (60, 1, 1))
    >>> STGCN.from_pretrained().predict(standing_still).name
    'ordinary'
    """

    presets: ClassVar[Mapping[str, tuple[int, ...]]] = {
        "paper": (64, 64, 64, 64, 128, 128, 128, 256, 256, 256),
        "small": (32, 32, 64, 64, 96, 96),
    }
    identity = (*ActionClassifier.identity, "partition")

    def __init__(
        self,
        preset: str | None = None,
        partition: Partition = "spatial",
        edge_importance: bool = True,
        dropout: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(preset, **kwargs)
        self.save_hyperparameters({"partition": partition, "edge_importance": edge_importance, "dropout": dropout})
        graph = adjacency(self.skeleton, partition)
        self.network = GraphNetwork(self.presets[self.preset], graph, len(self.class_names), dropout, edge_importance)
