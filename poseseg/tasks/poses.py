"""What top-down and one-stage pose share: one pose per person, and which joints can be scored."""

from collections.abc import Sequence

import torch

from poseseg.data import Sample
from poseseg.errors import DataError, warn
from poseseg.ops import box_areas, suppress_poses
from poseseg.ops.oks import BODY_SHARE_OF_BOX
from poseseg.structures import Instances, Skeleton

# Loose, so that overlapping people both get a pose, and OKS can decide whether they are one.
LOOSE_BOX_IOU = 0.8


def distinct_poses(people: Instances, oks_threshold: float) -> Instances:
    """Drop the poses that repeat a better one of their class. The rest keep their order."""
    assert people.skeleton is not None
    areas, (joints, scores) = BODY_SHARE_OF_BOX * box_areas(people.boxes), people.pose()
    labels = people.class_indices()
    kept, ranks = torch.zeros(len(people), dtype=torch.bool), people.pose_scores
    for label in labels.unique():
        (rows,) = (labels == label).nonzero(as_tuple=True)
        sigmas = people.skeleton.sigmas
        kept[rows[suppress_poses(joints[rows], scores[rows], ranks[rows], areas[rows], sigmas, oks_threshold)]] = True
    return people[kept]


def scored_skeleton(model: Skeleton, samples: Sequence[Sample]) -> Skeleton:
    """The joints that a model predicts and the samples label, with the labels' sigmas."""
    labelled = samples[0].instances.skeleton
    if labelled is None:
        raise DataError("These photos have no labelled keypoints, so they cannot score a pose model.")
    shared = labelled.shared_with(model)
    if len(shared) < len(labelled):
        warn(f"Scoring only the {len(shared)} of {len(labelled)} labelled joints that the model has.")
    return shared
