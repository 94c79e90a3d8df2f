"""Lin, Xiao, Zhang and Wen 2021, "Hand Segmentation Model Based on CornerNet-Saccade".

A shrunken copy of the photo shows where hands are. Close-ups of those places then go through the same network, for
exact boxes and masks.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from poseseg.blocks import LinearBottleneck
from poseseg.codecs import corners
from poseseg.data.hands import HandBatch
from poseseg.losses import corner_loss, mask_loss
from poseseg.models.cornernet_saccade.network import Preset, SaccadeNetwork
from poseseg.models.cornernet_saccade.saccades import Sight, merge, next_looks
from poseseg.ops.looks import PAPER_CLOSE_UPS, Look
from poseseg.runtime.graph import Interface, Outputs, Port
from poseseg.structures import Instances
from poseseg.tasks.hands import HandSegmenter
from poseseg.tasks.stored_model import carry_rows, changes, class_sources, distinct_classes

_WIDTHS = (256, 384, 384, 512)
_ATTENTION = ("large_attention", "medium_attention", "small_attention")
_OUTPUTS = {
    "boxes": Port("float32 (batch, 12, 4): x1, y1, x2, y2 in the look's pixels, best first", 0.1, "scores"),
    "scores": Port("float32 (batch, 12): confidence in 0..1; 0 where there is no box", trusted_by="scores"),
    "labels": Port("int64 (batch, 12): indices into class_names", trusted_by="scores"),
} | {
    name: Port("float32 (batch, rows, columns): peaks in 0..1 where such a hand is worth a close-up", trusted_by=name)
    for name in _ATTENTION
}


class CornerNetSaccade(HandSegmenter):
    """Boxes and masks of hands. `CornerNetSaccade()` is the paper's model, untrained; `from_pretrained()` a small one.

    Args:
        preset: A name in `presets`. Default: the paper's model.
        class_names: What to find.
        masks: Without the mask branch, it is a detector that trains on boxes alone.
        score_threshold: The least score of a box, unless `predict` is given another. The paper's needs long training.
        embedding_gap: Two corners whose embeddings differ by more are not of one box.
        close_ups: The long side, in pixels of the second look, of a box that is over 96, over 32 or fewer in the photo.
        attention_alpha: In the attention loss, the weight of positives; negatives get 1 - alpha. Default: 1 for both.

    >>> CornerNetSaccade.from_pretrained().predict(np.zeros((72, 128, 3), np.uint8)).masks.shape
    torch.Size([0, 72, 128])
    """

    presets: ClassVar[Mapping[str, Preset]] = {
        "paper": Preset(3, _WIDTHS),
        "light": Preset(3, _WIDTHS, LinearBottleneck),
        "small": Preset(1, (32, 64, 96, 96), head_kernel=1, detector_width=24),
    }
    identity = ("preset", "class_names", "masks")
    fine_tuning: ClassVar[dict[str, Any]] = HandSegmenter.fine_tuning | {"attention_alpha": None}
    conditions: ClassVar[dict[str, dict[str, Any]]] = {"one_look": {"looks": 1}}
    network: SaccadeNetwork

    def __init__(
        self,
        preset: str | None = None,
        class_names: Sequence[str] = ("hand",),
        masks: bool = True,
        score_threshold: float = 0.8,
        embedding_gap: float = 0.3,
        close_ups: Sequence[int] = PAPER_CLOSE_UPS,
        attention_alpha: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(preset, **kwargs)
        if len(close_ups) != 3 or min(close_ups) <= 0:
            raise ValueError(f"close_ups must be three lengths in pixels, such as {PAPER_CLOSE_UPS}, not {close_ups}.")
        self.class_names, self.has_masks, self.close_ups = distinct_classes(class_names), masks, list(close_ups)
        self.save_hyperparameters(
            {
                "class_names": self.class_names,
                "masks": masks,
                "score_threshold": score_threshold,
                "embedding_gap": embedding_gap,
                "close_ups": self.close_ups,
                "attention_alpha": attention_alpha,
            }
        )
        network = SaccadeNetwork(self.presets[self.preset], len(self.class_names), masks)
        self.network = network.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        """RGB in 0..1 (B, 3, H, W) to mask logits (B, 1, H/4, W/4). `network` gives the corners too."""
        if not self.has_masks:
            raise ValueError("This model was built with masks=False. Call its network for the corner maps.")
        return self.network(images, stacks=0)[1]

    def infer(self, looks: Tensor, cut: Tensor) -> Outputs:  # type: ignore[override]
        (maps,), masks = self.network(self.to_input(looks))
        found = corners.decode(maps, cut, self.hparams["embedding_gap"])
        outputs = dict(zip(_OUTPUTS, [*found, *(corners.peaks(level)[:, 0] for level in maps.attention)], strict=True))
        return outputs if masks is None else outputs | {"mask_logits": masks[:, 0].float()}

    def interface(self) -> Interface:
        plain = super().interface()
        cut = Port("bool (batch, 4): whether the photo goes on beyond the look's left, top, right and bottom")
        examples = [(views, torch.eye(4, dtype=torch.bool)[: len(views)]) for (views,) in plain.examples]
        return Interface({**plain.inputs, "cut": cut}, {**_OUTPUTS, **plain.outputs}, examples)

    def mask_logits(self, looks: np.ndarray) -> Tensor:
        if self.engine is not None:
            return self.run(looks, np.zeros((len(looks), 4), bool))["mask_logits"]
        with self.predicting():  # without the corner heads, which take a third of the time
            return super().infer(torch.from_numpy(looks))["mask_logits"]

    def predict_batch(  # type: ignore[override]
        self, images: list[np.ndarray], score_threshold: float | None = None, looks: int = 2, max_close_ups: int = 8
    ) -> list[Instances]:
        """Hands in uint8 RGB images (H, W, 3).

        Args:
            score_threshold: Default: the model's own.
            looks: With 1, the regions of the first look's mask are the hands: coarser, and several times as fast.
            max_close_ups: In each image.
        """
        if looks not in (1, 2):
            raise ValueError(f"looks must be 1 or 2, not {looks!r}.")
        if looks == 1 and self.has_masks and len(self.class_names) == 1:
            return super().predict_batch(images, score_threshold)
        least = self.hparams["score_threshold"] if score_threshold is None else score_threshold
        firsts = list(self._see([(image, Look.at_all(image.shape)) for image in images]))
        # The paper looks again from 0.5, and keeps from 0.8.
        plans = [next_looks(first, self.close_ups, least * 5 / 8, max_close_ups * (looks - 1)) for first in firsts]
        seconds = self._see([(image, look) for image, plan in zip(images, plans, strict=True) for look in plan])
        return [
            merge([first, *islice(seconds, len(plan))], image.shape, least).with_fields(class_names=self.class_names)
            for image, first, plan in zip(images, firsts, plans, strict=True)
        ]

    def _see(self, wanted: list[tuple[np.ndarray, Look]]) -> Iterator[Sight]:
        size = self.items_at_once
        for batch in (wanted[start : start + size] for start in range(0, len(wanted), size)):
            pixels = np.stack([look.pixels(image) for image, look in batch])
            outputs = self.run(pixels, np.stack([look.cuts(image.shape) for image, look in batch]))
            for i, (_, look) in enumerate(batch):
                own = {name: values[i].numpy(force=True) for name, values in outputs.items()}
                attention = [own[name] for name in _ATTENTION]
                yield Sight(
                    look, look.to_photo(own["boxes"]), own["scores"], own["labels"], attention, own.get("mask_logits")
                )

    def loss(self, batch: HandBatch) -> Tensor:
        stacks, masks = self.network(self.to_input(batch.pixels), stacks=len(self.network.heads))
        targets = corners.encode(batch.images, batch.labels, batch.boxes, batch.ignored, stacks[0].heat.shape)
        loss = torch.stack([corner_loss(maps, targets, self.hparams["attention_alpha"]) for maps in stacks]).mean()
        return loss if masks is None or batch.masks is None else loss + mask_loss(masks, batch.masks)

    def adapt(self, state: dict[str, Tensor], arguments: Mapping[str, Any]) -> tuple[dict[str, Tensor], list[str]]:
        old, own = list(arguments.get("class_names", self.class_names)), self.network.state_dict()
        sources = class_sources(old, self.class_names)
        news = changes("classes", old, self.class_names, sources)
        for key in state.keys() & own.keys():
            if ".heat.2." in key and len(state[key]) == len(old):
                # Whatever a lone class is called now, such as "left_hand", its corners are the best start.
                state[key] = carry_rows(own[key], state[key], [0] * len(sources) if len(old) == 1 else sources)
        if arguments.get("masks", True) != self.has_masks:
            news.append(self.switch_output(state, "mask.", "masks", self.has_masks))
        return state, news
