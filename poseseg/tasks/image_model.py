"""What the models of still images share: scoring through `predict_batch`."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchmetrics import Metric

from poseseg.data.datasets import Photo
from poseseg.drawing import contact_sheet
from poseseg.structures import Instances
from poseseg.tasks.prediction import Predictor
from poseseg.tasks.trainable import TrainableModel

_PICTURES = 8


class Report(Protocol):
    """Scores one pass over labelled photos."""

    def update(self, photos: list[Photo]) -> list[Instances]:
        """Predict and score a batch. Returns the predictions that are worth drawing."""

    def compute(self) -> dict[str, float]:
        """The scores over all processes; NaN where there was nothing to score."""


def scores_of(metrics: Mapping[str, Metric]) -> dict[str, float]:
    """Each metric's results, under the name of its condition."""
    return {
        f"{condition}/{name}".lstrip("/"): float(value)
        for condition, metric in metrics.items()
        for name, value in metric.compute().items()
    }


class ImageModel(Predictor, TrainableModel):
    """Subclasses provide `network`, `loss`, `predict_batch` and `new_report`."""

    def new_report(self, data: Any, thorough: bool) -> Report:
        """`thorough` asks for the slower scores too, which are left out between training epochs."""
        raise NotImplementedError

    def to_input(self, images: np.ndarray | Tensor) -> Tensor:
        """uint8 (B, H, W, 3) to 0..1 (B, 3, H, W) on the model's device, in channels-last memory."""
        return torch.as_tensor(images).to(self.device).permute(0, 3, 1, 2).to(self.dtype) / 255

    def on_validation_epoch_start(self) -> None:
        loader = self.trainer.test_dataloaders if self.trainer.testing else self.trainer.val_dataloaders
        self._report = self.new_report(getattr(loader, "dataset").samples, self.trainer.state.fn != "fit")  # noqa: B009
        self._pictures: list[Image.Image] = []

    def validation_step(self, photos: list[Photo], batch_index: int) -> None:
        predictions = self._report.update(photos)
        if self.loggers and self.trainer.is_global_zero:
            wanted = list(zip(photos, predictions, strict=True))[: _PICTURES - len(self._pictures)]
            self._pictures += [found.plot(photo.image) for photo, found in wanted]

    def on_validation_epoch_end(self) -> None:
        scores, pictures = self._report.compute(), self._pictures
        del self._report, self._pictures
        self.log_scores(scores, lambda: contact_sheet(pictures))

    on_test_epoch_start, test_step, on_test_epoch_end = (
        on_validation_epoch_start,
        validation_step,
        on_validation_epoch_end,
    )
