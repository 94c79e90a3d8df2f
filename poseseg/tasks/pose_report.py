"""The scores of a top-down pose model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from poseseg.data import Sample
from poseseg.data.conditions import darken, hide_joints
from poseseg.data.datasets import Photo, posed
from poseseg.metrics import PCK, JointError, KeypointAP, OcclusionAP, PCKh
from poseseg.metrics.base import PoseMetric
from poseseg.metrics.pck import torso_diagonals
from poseseg.structures import Instances
from poseseg.tasks.image_model import scores_of
from poseseg.tasks.poses import scored_skeleton

if TYPE_CHECKING:
    from poseseg.tasks.top_down import TopDownPose

# AP rewards every extra true person and hardly minds a low-ranked false one.
_SCORING_THRESHOLD = 0.05


class TopDownReport:
    """Scores with true boxes. When thorough, also on darkened photos, by occlusion, and with the model's detector."""

    def __init__(self, model: "TopDownPose", samples: Sequence[Sample], thorough: bool) -> None:
        self.model = model
        self.skeleton = skeleton = scored_skeleton(model.skeleton, samples)
        labels = [sample.instances for sample in samples]
        self.paired: dict[str, PoseMetric] = {
            "PCK": PCK(skeleton) if torso_diagonals(skeleton) else PCK(skeleton, 0.1, "box"),
            "error": JointError(skeleton),
        }
        if all(people.head_sizes is not None for people in labels):
            self.paired["PCKh"] = PCKh(skeleton)
        self.ap = {"": KeypointAP(skeleton)}
        if thorough:
            self.ap["darkened"] = KeypointAP(skeleton)
            if model.hparams["detector"]:
                self.ap["whole_photos"] = KeypointAP(skeleton)
        self.knows_hidden = all(people.visibility is not None for people in labels)
        self.occlusion = OcclusionAP(skeleton) if thorough else None

    def update(self, photos: list[Photo]) -> list[Instances]:
        ids, images = [photo.index for photo in photos], [photo.image for photo in photos]
        targets = [photo.target.to_skeleton(self.skeleton) for photo in photos]
        people = [target[posed(target)] for target in targets]

        def with_true_boxes(images: Sequence[np.ndarray]) -> list[Instances]:
            return self.model.predict_batch(list(images), boxes=[truth.boxes for truth in people])

        predictions = with_true_boxes(images)
        self.ap[""].update(predictions, targets, ids)
        for metric in self.paired.values():
            metric.update(predictions, people, ids)
        if "darkened" in self.ap:
            dark = [darken(photo.image, np.random.default_rng(photo.index)) for photo in photos]
            self.ap["darkened"].update(with_true_boxes(dark), targets, ids)
        if "whole_photos" in self.ap:
            found = self.model.predict_batch(images, score_threshold=_SCORING_THRESHOLD)
            self.ap["whole_photos"].update(found, targets, ids)
        if self.occlusion is not None and self.knows_hidden:
            self.occlusion.update(predictions, people, ids)
        elif self.occlusion is not None:
            hidden = [
                hide_joints(p.image, t, np.random.default_rng(p.index)) for p, t in zip(photos, people, strict=True)
            ]
            self.occlusion.update(with_true_boxes([image for image, _ in hidden]), [truth for _, truth in hidden], ids)
        return predictions

    def compute(self) -> dict[str, float]:
        scores = {"true_boxes": 1.0} | scores_of(self.ap)
        groups = dict(self.paired)
        if self.occlusion is not None:
            groups["labelled_occlusion" if self.knows_hidden else "synthetic_occlusion"] = self.occlusion
        for group, paired in groups.items():
            scores |= {name.removesuffix("/mean"): value for name, value in scores_of({group: paired}).items()}
        return scores
