"""What the models of still images share: scoring through `predict_batch`."""

from collections.abc import Mapping
from typing import Any, Protocol, Self

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchmetrics import Metric

from poseseg.data.datasets import Photo
from poseseg.drawing import contact_sheet
from poseseg.files import PHOTO
from poseseg.media import read_image
from poseseg.runtime.graph import Port
from poseseg.structures import Instances
from poseseg.tasks.int8 import try_int8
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


def pixels_port(height: int | str, width: int | str, content: str) -> Port:
    return Port(f"uint8 (batch, {height}, {width}, 3), RGB in 0..255, which the graph normalises: {content}")


def sample_views(height: int, width: int) -> Tensor:
    """uint8 (3, H, W, 3) to check an engine on: the bundled photo, a mirrored part of it, and a blank."""
    photo = read_image(PHOTO)
    views = [cv2.resize(view, (width, height), interpolation=cv2.INTER_AREA) for view in (photo, photo[:, 399::-1])]
    return torch.from_numpy(np.stack([*views, np.zeros_like(views[0])]))


class ImageModel(Predictor, TrainableModel):
    """Subclasses provide `network`, `loss`, `infer`, `interface`, `predict_batch` and `new_report`."""

    def new_report(self, data: Any, thorough: bool) -> Report:
        """`thorough` asks for the slower scores too, which are left out between training epochs."""
        raise NotImplementedError

    def to_input(self, images: np.ndarray | Tensor) -> Tensor:
        """uint8 (B, H, W, 3) to 0..1 (B, 3, H, W) on the model's device, in channels-last memory."""
        return torch.as_tensor(images).to(self.device).permute(0, 3, 1, 2).to(self.dtype) / 255

    @property
    def items_at_once(self) -> int:
        """Crops or looks. On a CPU, few enough to stay in its cache, but one for each core of an engine."""
        return 64 if self.device.type != "cpu" else max(8, torch.get_num_threads() if self.engine else 0)

    def in_int8(self, data: Any) -> Self:
        return try_int8(self, data)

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
