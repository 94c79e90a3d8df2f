"""What the models of still images share: inference mode, and scoring through `predict_batch`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from poseseg.data.datasets import Photo
from poseseg.data.module import ImageDataModule
from poseseg.drawing import contact_sheet
from poseseg.media import save_image
from poseseg.structures import Instances
from poseseg.tasks.prediction import Predictor
from poseseg.tasks.trainable import TrainableModel

_PICTURES = 8
_IN_PROGRESS_BAR = ("AP", "AP50", "PCK", "PCKh")


class Report(Protocol):
    """Scores one pass over labelled photos."""

    def update(self, photos: list[Photo]) -> list[Instances]:
        """Predict and score a batch. Returns the predictions that are worth drawing."""

    def compute(self) -> dict[str, float]:
        """The scores over all processes; NaN where there was nothing to score."""


class ImageModel(Predictor, TrainableModel):
    """Subclasses provide `network`, `loss`, `predict_batch` and `new_report`."""

    datamodule_class: ClassVar[type[ImageDataModule]]

    def new_report(self, data: Any, thorough: bool) -> Report:
        """`thorough` asks for the slower scores too, which are left out between training epochs."""
        raise NotImplementedError

    @contextmanager
    def predicting(self) -> Iterator[None]:
        """Eval mode without gradients, after which a model that was training goes on training."""
        training = [module for module in self.modules() if module.training] if self.training else []
        for module in training:
            module.training = False
        try:
            with torch.no_grad():
                yield
        finally:
            for module in training:
                module.training = True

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
        if self.trainer.sanity_checking:
            return
        stage = "test" if self.trainer.testing else "val"
        logged = {f"{stage}/{name}": value for name, value in scores.items() if not np.isnan(value)}
        for name, value in logged.items():
            self.log(name, value, prog_bar=name.partition("/")[2] in _IN_PROGRESS_BAR, sync_dist=True, reduce_fx="max")
        if self.trainer.state.fn == "fit":
            headlines = {name: round(v, 4) for name, v in logged.items() if name.count("/") == 1}
            self.training_facts = {"epochs": self.current_epoch + 1, "steps": self.global_step} | headlines
        if pictures:
            self._log_picture(contact_sheet(pictures), stage)

    on_test_epoch_start, test_step, on_test_epoch_end = (
        on_validation_epoch_start,
        validation_step,
        on_validation_epoch_end,
    )

    def _log_picture(self, sheet: Image.Image, stage: str) -> None:
        for logger in self.loggers:
            if hasattr(logger, "log_image"):
                logger.log_image(f"{stage}/predictions", [sheet], step=self.global_step)
            elif add_image := getattr(getattr(logger, "experiment", None), "add_image", None):
                add_image(f"{stage}/predictions", np.array(sheet), self.global_step, dataformats="HWC")
        # Not trainer.log_dir, which waits for every process.
        folder = self.loggers[0].log_dir or self.trainer.default_root_dir
        if "://" not in str(folder):
            save_image(sheet, Path(folder, "predictions", f"{stage}_epoch_{self.current_epoch:03}.jpg"))

    def on_train_start(self) -> None:
        super().on_train_start()
        self.training_facts = {"steps": "started, not yet scored"}
