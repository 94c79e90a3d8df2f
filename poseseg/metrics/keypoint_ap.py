"""COCO's keypoint AP, overall and by how much of a person is hidden."""

from typing import Any

import torch
from torch import Tensor

from poseseg.metrics import coco
from poseseg.metrics.base import PoseMetric
from poseseg.ops import box_areas
from poseseg.ops.oks import BODY_SHARE_OF_BOX
from poseseg.structures import Instances, SkeletonLike

# A row is: is it a truth, its score or crowd flag, its area, its group, its box, then x, y, labelled for each joint.
_IS_TRUTH, _GROUP, _HEADER = 0, 3, 8


class KeypointAP(PoseMetric):
    """Keypoint AP through pycocotools, for any skeleton.

    `compute` gives AP, AP50, AP75, APM, APL and AR in 0..1. A size band without people is NaN.
    Predictions are ranked by `Instances.pose_scores`.
    """

    def __init__(self, skeleton: SkeletonLike = "coco", max_detections: int = 20, **kwargs: Any) -> None:
        super().__init__(skeleton, **kwargs)
        self.max_detections = max_detections

    def rows_of(self, prediction: Instances, target: Instances) -> Tensor:
        return self._rows(self.aligned(prediction), self.aligned(target), groups=None)

    def compute(self) -> dict[str, Tensor]:
        return self._score(*self.table(_HEADER + 3 * len(self.skeleton)))

    def _rows(self, prediction: Instances, target: Instances, groups: Tensor | None) -> Tensor:
        def stack(people: Instances, is_truth: bool, value: Tensor, areas: Tensor) -> Tensor:
            points, scores = people.pose()
            group = torch.zeros(len(people)) if groups is None else groups
            header = torch.stack([torch.full_like(areas, is_truth), value, areas, group], 1)
            return torch.cat([header, people.boxes, torch.cat([points, scores[..., None] > 0], 2).flatten(1)], 1)

        crowd = torch.zeros(len(target)) if target.ignore is None else target.ignore
        true_areas = BODY_SHARE_OF_BOX * box_areas(target.boxes) if target.areas is None else target.areas
        points = prediction.pose()[0]
        extents = box_areas(torch.cat([points.amin(1), points.amax(1)], 1))
        return torch.cat(
            [stack(target, True, crowd, true_areas), stack(prediction, False, prediction.pose_scores, extents)]
        )

    def _score(self, images: Tensor, rows: Tensor) -> dict[str, Tensor]:
        truths, predictions = [], []
        for image, (is_truth, value, area, _, x1, y1, x2, y2, *joints) in zip(
            images.tolist(), rows.tolist(), strict=True
        ):
            record = {"image_id": image, "category_id": 1, "area": area, "keypoints": joints}
            if is_truth:
                box = [x1, y1, x2 - x1, y2 - y1]
                truths.append(record | {"bbox": box, "iscrowd": int(value), "num_keypoints": sum(joints[2::3])})
            else:
                predictions.append(record | {"score": value})
        return coco.summary(coco.evaluate(truths, predictions, self.max_detections, self.skeleton.sigmas))


class OcclusionAP(KeypointAP):
    """Keypoint AP among people with about the same number of hidden joints (Luo et al. 2021).

    Needs one prediction per true person. `compute` gives an AP for each bin, NaN where it is empty, and
    `people_<bin>` for how many people it holds. The bins carry the paper's names: "10" is 1 to 3 hidden joints of 14,
    and "20" to "70" are 4 to 9. Other skeletons' counts are scaled to 14 joints. "0" is nothing hidden.
    """

    BINS = (0, 10, 20, 30, 40, 50, 60, 70)

    def rows_of(self, prediction: Instances, target: Instances) -> Tensor:
        prediction, target = self.paired(prediction, target)
        if target.visibility is None:
            raise ValueError("OcclusionAP needs targets with `visibility`, to know which joints are hidden.")
        labelled = target.pose()[1] > 0
        hidden = (labelled & (target.visibility < 0.5)).sum(1)
        of_fourteen = (hidden * 14 / len(self.skeleton)).round()
        bins = 10 * (of_fourteen - 2).clamp(min=1) * (hidden > 0)
        scored = labelled.any(1)
        return self._rows(prediction[scored], target[scored], bins[scored])

    def compute(self) -> dict[str, Tensor]:
        images, rows = self.table(_HEADER + 3 * len(self.skeleton))
        scores = {}
        for name in self.BINS:
            inside = rows[:, _GROUP] == name
            scores[str(name)] = self._score(images[inside], rows[inside])["AP"]
            scores[f"people_{name}"] = rows[inside, _IS_TRUTH].sum()
        return scores
