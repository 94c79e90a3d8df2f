"""The scores of a one-stage model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch

from poseseg.data import Sample
from poseseg.data.conditions import darken
from poseseg.data.datasets import Photo
from poseseg.errors import DataError, warn
from poseseg.metrics import BoxScores, KeypointAP
from poseseg.metrics.base import PerImageMetric
from poseseg.structures import Instances
from poseseg.tasks.image_model import scores_of
from poseseg.tasks.poses import scored_skeleton

if TYPE_CHECKING:
    from poseseg.tasks.detection import Detector

_BOX_SCORING = {"score_threshold": 0.001, "iou_threshold": 0.6, "max_detections": 100}
_POSE_SCORING = {"score_threshold": 0.01, "max_detections": 100}
_DRAWN_SCORE = 0.25


class DetectionReport:
    """Box scores; for a pose model keypoint AP, with the box scores beside it. When thorough, also in the dark."""

    def __init__(self, model: "Detector", samples: Sequence[Sample], thorough: bool) -> None:
        self.model = model
        labelled = list(samples[0].instances.class_names or ())
        classes = [name for name in labelled if name in model.class_names]
        if not classes:
            raise DataError(f"The labels have {labelled}, but the model finds {model.class_names}: no name is shared.")
        if len(classes) < len(labelled):
            warn(f"Scoring only the {len(classes)} of {len(labelled)} labelled classes that the model has: {classes}.")
        skeleton = None if model.skeleton is None else scored_skeleton(model.skeleton, samples)
        self.options = _BOX_SCORING if skeleton is None else _POSE_SCORING
        self.metrics: dict[str, PerImageMetric] = {
            condition: BoxScores(classes) if skeleton is None else KeypointAP(skeleton)
            for condition in (["", "darkened"] if thorough else [""])
        }
        if skeleton is not None:
            self.metrics["boxes"] = BoxScores(classes)
        # Objects of a class without joints, such as helmets beside people, take no part in keypoint AP.
        self.posed_classes = {
            labelled[label]
            for people in (sample.instances for sample in samples if skeleton is not None)
            for label in people.class_indices()[people.pose()[1].any(1)].tolist()
        }

    def update(self, photos: list[Photo]) -> list[Instances]:
        ids, targets = [photo.index for photo in photos], [photo.target for photo in photos]
        in_light = self.model.predict_batch([photo.image for photo in photos], **self.options)  # type: ignore[arg-type]
        for condition, metric in self.metrics.items():
            found = in_light
            if condition == "darkened":
                dark = [darken(photo.image, np.random.default_rng(photo.index)) for photo in photos]
                found = self.model.predict_batch(dark, **self.options)  # type: ignore[arg-type]
            if isinstance(metric, KeypointAP):
                metric.update([*map(self._posed, found)], [*map(self._posed, targets)], ids)
            else:
                metric.update(found, targets, ids)
        return [found[found.scores > _DRAWN_SCORE] for found in in_light]

    def _posed(self, objects: Instances) -> Instances:
        return objects[torch.tensor([name in self.posed_classes for name in objects.class_names or ()])[objects.labels]]

    def compute(self) -> dict[str, float]:
        return scores_of(self.metrics)
