"""COCO's box AP, with precision and recall."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from poseseg.metrics import coco
from poseseg.metrics.base import PerImageMetric
from poseseg.ops import box_areas
from poseseg.structures import Instances

# A row is: is it a truth, its score or crowd flag, its area, its class, its box.
_COLUMNS = 8


class BoxScores(PerImageMetric):
    """Box AP through pycocotools. Unlike torchmetrics' own, it counts once the images that DDP's sampler repeats.

    Classes are matched by name, and others than `class_names` are left out. `compute` gives AP, AP50, AP75, APM, APL,
    AR and "AP50/<class>"; and "precision" and "recall" at IoU 0.5, each class at the threshold of its best F1.
    """

    def __init__(self, class_names: Sequence[str], max_detections: int = 100, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.class_names = list(class_names)
        self.max_detections = max_detections

    def rows_of(self, prediction: Instances, target: Instances) -> Tensor:
        crowd = torch.zeros_like(target.scores) if target.ignore is None else target.ignore
        return torch.cat(
            [self._rows(target, True, crowd).cpu(), self._rows(prediction, False, prediction.scores).cpu()]
        )

    def _rows(self, objects: Instances, is_truth: bool, values: Tensor) -> Tensor:
        names = objects.class_names or self.class_names
        table = values.new_tensor(
            [self.class_names.index(n) if n in self.class_names else -1 for n in names], dtype=torch.long
        )
        classes, areas = (
            table[objects.class_indices()],
            box_areas(objects.boxes) if objects.areas is None else objects.areas,
        )
        header = torch.stack([torch.full_like(areas, is_truth), values, areas, classes], 1)
        return torch.cat([header, objects.boxes], 1)[classes >= 0]

    def compute(self) -> dict[str, Tensor]:
        images, rows = self.table(_COLUMNS)
        truths, predictions = [], []
        for image, (is_truth, value, area, label, x1, y1, x2, y2) in zip(images.tolist(), rows.tolist(), strict=True):
            record = {"image_id": image, "category_id": int(label), "area": area, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            if is_truth:
                truths.append(record | {"iscrowd": int(value)})
            else:
                predictions.append(record | {"score": value})
        scorer = coco.evaluate(truths, predictions, self.max_detections)
        curves = torch.from_numpy(scorer.eval["precision"][0, :, :, 0, 0])  # (recall, class), at IoU 0.5
        recalls = torch.from_numpy(scorer.params.recThrs)
        scored = {
            self.class_names[label]: c for label, c in zip(scorer.params.catIds, curves.T, strict=True) if c[0] > -1
        }
        best = [(curve, (curve * recalls / (curve + recalls + 1e-9)).argmax()) for curve in scored.values()]
        return coco.summary(scorer) | {
            "precision": torch.tensor([curve[i] for curve, i in best]).mean(),
            "recall": torch.tensor([recalls[i] for _, i in best]).mean(),
            **{f"AP50/{name}": curve.mean() for name, curve in scored.items()},
        }
