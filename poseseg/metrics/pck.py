"""Metrics on the distance between each predicted joint and the true one. They need one prediction per true person."""

from typing import Any, Literal

import torch
from torch import Tensor

from poseseg.metrics.base import PoseMetric
from poseseg.structures import Instances, Skeleton, SkeletonLike
from poseseg.structures.anatomy import side_and_part

Reference = Literal["torso", "box", "head"]

_TORSO_DIAGONALS = (["left_shoulder", "right_hip"], ["right_shoulder", "left_hip"])


def torso_diagonals(skeleton: Skeleton) -> list[list[int | None]]:
    return [ends for names in _TORSO_DIAGONALS if None not in (ends := skeleton.find(names))]


class _JointDistances(PoseMetric):
    def __init__(self, skeleton: SkeletonLike, reference: Reference, **kwargs: Any) -> None:
        super().__init__(skeleton, **kwargs)
        if reference not in ("torso", "box", "head"):
            raise ValueError(f"reference must be 'torso', 'box' or 'head', not {reference!r}.")
        if reference == "torso" and not torso_diagonals(self.skeleton):
            raise ValueError(f"{self.skeleton} has no shoulder and opposite hip. Use reference='box'.")
        self.reference = reference

    def rows_of(self, prediction: Instances, target: Instances) -> Tensor:
        prediction, target = self.paired(prediction, target)
        truth, labelled = target.pose()
        truth = truth.where(labelled[..., None] > 0, torch.nan)
        lengths = self._lengths(target, truth)
        errors = (prediction.pose()[0].float() - truth).norm(dim=2) / lengths.where(lengths > 0, torch.nan)[:, None]
        visibility = torch.full_like(errors, torch.nan) if target.visibility is None else target.visibility
        return torch.cat([errors, visibility], 1)

    def _lengths(self, target: Instances, truth: Tensor) -> Tensor:
        if self.reference == "box":
            return (target.boxes[:, 2:] - target.boxes[:, :2]).amax(1)
        if self.reference == "head":
            if target.head_sizes is None:
                raise ValueError("PCKh needs targets with `head_sizes`; for MPII they come from the .mat file.")
            return target.head_sizes
        diagonals = [(truth[:, a] - truth[:, b]).norm(dim=1) for a, b in torso_diagonals(self.skeleton)]
        return diagonals[0].where(~diagonals[0].isnan(), diagonals[-1])

    def errors_and_visibility(self) -> tuple[Tensor, Tensor]:
        """Both (people, K), NaN where unknown. Errors are in units of the reference length."""
        errors, visibility = self.table(2 * len(self.skeleton))[1].split(len(self.skeleton), 1)
        return errors, visibility


def _hits(errors: Tensor, threshold: float) -> Tensor:
    return (errors <= threshold).double().where(~errors.isnan(), torch.nan)


class PCK(_JointDistances):
    """The share of labelled joints that lie within `threshold` times a reference length of the truth.

    The length is the torso (left shoulder to right hip, or failing that the other diagonal; people with neither are
    skipped), the box's longer side, or the head. `compute` gives each joint by name, and their pooled "mean".
    """

    def __init__(
        self, skeleton: SkeletonLike = "coco", threshold: float = 0.2, reference: Reference = "torso", **kwargs: Any
    ) -> None:
        super().__init__(skeleton, reference, **kwargs)
        self.threshold = threshold

    def compute(self) -> dict[str, Tensor]:
        hits = _hits(self.errors_and_visibility()[0], self.threshold)
        return dict(zip(self.skeleton.joints, hits.nanmean(0), strict=True)) | {"mean": hits.nanmean()}


class PCKh(_JointDistances):
    """MPII's PCKh by body part: head, shoulder, elbow, wrist, hip, knee and ankle, each the mean of its two sides.

    "mean" pools all joints but the pelvis and the thorax; "mean@0.1" does so at a threshold of exactly 0.1.
    """

    PARTS = ("head_top", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")

    def __init__(self, skeleton: SkeletonLike = "mpii", threshold: float = 0.5, **kwargs: Any) -> None:
        super().__init__(skeleton, "head", **kwargs)
        self.threshold = threshold

    def compute(self) -> dict[str, Tensor]:
        errors, _ = self.errors_and_visibility()
        parts = [side_and_part(name)[1] for name in self.skeleton.joints]
        per_joint = _hits(errors, self.threshold).nanmean(0)
        scores = {
            name.removesuffix("_top"): per_joint[[part == name for part in parts]].nanmean() for name in self.PARTS
        }
        pooled = errors[:, [part not in ("pelvis", "thorax") for part in parts]]
        return scores | {"mean": _hits(pooled, self.threshold).nanmean(), "mean@0.1": _hits(pooled, 0.1).nanmean()}


class JointError(_JointDistances):
    """Mean distance from the truth, as a share of the box's longer side, apart for visible and hidden joints.

    `compute` gives "visible" and "hidden", and "visible/<joint>" and "hidden/<joint>"; NaN where there are none.
    """

    higher_is_better = False

    def __init__(self, skeleton: SkeletonLike = "coco", reference: Reference = "box", **kwargs: Any) -> None:
        super().__init__(skeleton, reference, **kwargs)

    def compute(self) -> dict[str, Tensor]:
        errors, visibility = self.errors_and_visibility()
        scores = {}
        for kind, chosen in (("visible", visibility >= 0.5), ("hidden", visibility < 0.5)):
            kept = errors.where(chosen, torch.nan)
            scores[kind] = kept.nanmean()
            scores |= {f"{kind}/{name}": mean for name, mean in zip(self.skeleton.joints, kept.nanmean(0), strict=True)}
        return scores
