"""Hand segmentation: what CornerNet-Saccade and its baselines share."""

from collections.abc import Sequence
from typing import Any, ClassVar

import cv2
import numpy as np
import torch
from torch import Tensor

from poseseg.data import Sample
from poseseg.data.conditions import darken
from poseseg.data.datasets import Photo
from poseseg.data.hands import HandBatch, HandDataModule, require_masks
from poseseg.errors import DataError
from poseseg.metrics import BoxScores, MaskScores
from poseseg.metrics.base import PerImageMetric
from poseseg.ops.looks import LOOK_SIZE, Look
from poseseg.runtime.graph import Interface, Outputs, Port
from poseseg.structures import Instances
from poseseg.tasks.image_model import ImageModel, Report, pixels_port, sample_views, scores_of

_LEAST_MEAN = 0.6
_MOST_REGIONS = 20
_SMALLEST_REGION = 16  # in pixels of the look


class HandSegmenter(ImageModel):
    """Base of the mask models. `forward` maps RGB in 0..1 (B, 3, H, W) to mask logits (B, 1, h, w).

    Attributes:
        conditions: Further options of `predict` to score when thorough, each under a name.
    """

    datamodule_class = HandDataModule
    conditions: ClassVar[dict[str, dict[str, Any]]] = {}
    class_names: list[str]
    has_masks = True

    def infer(self, looks: Tensor) -> Outputs:  # type: ignore[override]
        return {"mask_logits": self(self.to_input(looks))[:, 0].float()}

    def interface(self) -> Interface:
        views = sample_views(LOOK_SIZE, LOOK_SIZE)
        looks = pixels_port(LOOK_SIZE, LOOK_SIZE, "a square of a photo, first one that holds it all; black beyond it")
        logits = Port("float32 (batch, rows, columns) over the look: above 0 on a hand", 0.02)
        return Interface({"looks": looks}, {"mask_logits": logits}, [(views,), (views[:1],)])

    def mask_logits(self, looks: np.ndarray) -> Tensor:
        """uint8 (B, H, W, 3) to (B, h, w)."""
        return self.run(looks)["mask_logits"]

    def predict_batch(self, images: list[np.ndarray], score_threshold: float | None = None) -> list[Instances]:  # type: ignore[override]
        """One look at each uint8 RGB image (H, W, 3). Each region of the mask is a hand, scored by its mean."""
        if not images:
            return []
        maps = self.mask_logits(np.stack([Look.at_all(image.shape).pixels(image) for image in images])).cpu().numpy()
        found = [self._regions(values, image.shape) for values, image in zip(maps, images, strict=True)]
        least = _LEAST_MEAN if score_threshold is None else score_threshold
        return [hands[hands.scores > least] for hands in found]

    def _regions(self, logits: np.ndarray, shape: tuple[int, ...]) -> Instances:
        look = Look.at_all(shape)
        spread = look.spread(logits, np.array([0, 0, shape[1], shape[0]]))
        _, regions, stats, _ = cv2.connectedComponentsWithStats((spread > 0).view(np.uint8))
        largest = 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:_MOST_REGIONS]
        largest = largest[stats[largest, cv2.CC_STAT_AREA] * look.zoom**2 >= _SMALLEST_REGION]
        boxes = np.column_stack([stats[largest, :2], stats[largest, :2] + stats[largest, 2:4]])
        masks, scores = np.zeros((len(largest), *shape[:2]), bool), torch.zeros(len(largest))
        for i, (region, (x1, y1, x2, y2)) in enumerate(zip(largest, boxes, strict=True)):
            masks[i, y1:y2, x1:x2] = pixels = regions[y1:y2, x1:x2] == region
            scores[i] = torch.from_numpy(spread[y1:y2, x1:x2][pixels]).sigmoid().mean()
        hands = Instances(boxes=torch.from_numpy(boxes).float(), scores=scores, masks=torch.from_numpy(masks))
        return hands.with_fields(labels=hands.class_indices(), class_names=self.class_names)

    def nothing(self) -> Instances:
        return super().nothing().with_fields(masks=torch.zeros(0, 0, 0, dtype=torch.bool) if self.has_masks else None)

    def training_step(self, batch: Any, batch_index: int) -> Tensor:
        if not isinstance(batch, HandBatch):
            raise DataError(f"{type(self).__name__} trains on views of {LOOK_SIZE} pixels, from HandDataModule.")
        return super().training_step(batch, batch_index)

    def new_report(self, data: Any, thorough: bool) -> Report:
        return HandReport(self, data, thorough)


class HandReport:
    """Mask scores, or box scores for a model without masks. When thorough, also in the model's other conditions."""

    def __init__(self, model: HandSegmenter, samples: Sequence[Sample], thorough: bool) -> None:
        if model.has_masks:
            require_masks(samples)
        self.model = model
        self.options: dict[str, dict[str, Any]] = {"": {}} | (model.conditions | {"darkened": {}} if thorough else {})
        self.metrics: dict[str, PerImageMetric] = {
            name: MaskScores() if model.has_masks else BoxScores(model.class_names) for name in self.options
        }

    def update(self, photos: list[Photo]) -> list[Instances]:
        ids, targets, results = [photo.index for photo in photos], [photo.target for photo in photos], {}
        for i, photo in enumerate(photos):
            if not len(photo.target):
                targets[i] = photo.target.with_fields(masks=torch.zeros(0, *photo.image.shape[:2], dtype=torch.bool))
        for name, options in self.options.items():
            images = [
                darken(p.image, np.random.default_rng(p.index)) if name == "darkened" else p.image for p in photos
            ]
            ranking = {} if self.model.has_masks else {"score_threshold": 0.01}
            results[name] = self.model.predict_batch(images, **options | ranking)
            self.metrics[name].update(results[name], targets, ids)
        return results[""]

    def compute(self) -> dict[str, float]:
        return scores_of(self.metrics)
