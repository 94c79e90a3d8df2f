"""Which joints of a pose model can be scored."""

from collections.abc import Sequence

from poseseg.data import Sample
from poseseg.errors import DataError, warn
from poseseg.structures import Skeleton


def scored_skeleton(model: Skeleton, samples: Sequence[Sample]) -> Skeleton:
    """The joints that a model predicts and the samples label, with the labels' sigmas."""
    labelled = samples[0].instances.skeleton
    if labelled is None:
        raise DataError("These photos have no labelled keypoints, so they cannot score a pose model.")
    shared = labelled.shared_with(model)
    if len(shared) < len(labelled):
        warn(f"Scoring only the {len(shared)} of {len(labelled)} labelled joints that the model has.")
    return shared
