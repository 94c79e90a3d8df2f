"""Scores of a classifier."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from poseseg.metrics.base import PerImageMetric


class ClassScores(PerImageMetric):
    """Takes class indices. Unlike torchmetrics' own, it counts once the samples that DDP's sampler repeats.

    `compute` gives `accuracy`, `F1` (the mean over the classes that occur in the truth), "precision/<class>",
    "recall/<class>", "F1/<class>" and `confusion`, with a row for each true class.

    >>> ClassScores(["a", "b"])([0, 0, 1], [0, 1, 1])["recall/b"].item()
    0.5
    """

    def __init__(self, class_names: Sequence[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.class_names = list(class_names)

    def rows_of(self, prediction: Any, target: Any) -> Tensor:
        return torch.tensor([[int(target) * len(self.class_names) + int(prediction)]])

    def compute(self) -> dict[str, Tensor]:
        count = len(self.class_names)
        confusion = self.table(1)[1][:, 0].long().bincount(minlength=count**2).view(count, count)
        hits, true, predicted = confusion.diag(), confusion.sum(1), confusion.sum(0)
        by_class = {"precision": hits / predicted, "recall": hits / true, "F1": 2 * hits / (true + predicted)}
        return {"accuracy": hits.sum() / true.sum(), "F1": by_class["F1"][true > 0].mean(), "confusion": confusion} | {
            f"{score}/{name}": values[i]
            for score, values in by_class.items()
            for i, name in enumerate(self.class_names)
        }
