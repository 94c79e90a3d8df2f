"""Object keypoint similarity (OKS), as COCO defines it, and suppression by it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from poseseg.ops.boxes import box_areas

if TYPE_CHECKING:
    from poseseg.structures import Instances

# A person's outline fills about this share of their box: the area for OKS where no mask gives one.
BODY_SHARE_OF_BOX = 0.53
# Loose, so that overlapping people both get a pose, and OKS can decide whether they are one.
LOOSE_BOX_IOU = 0.8


def oks(first: Tensor, second: Tensor, areas: Tensor, sigmas: Sequence[float], used: Tensor | None = None) -> Tensor:
    """Similarity (...) of poses (..., K, 2), given their areas (...) and which joints (..., K) count.

    >>> off_by_20 = torch.tensor([[20.0, 0], [0, 20]])
    >>> round(oks(off_by_20, torch.zeros(2, 2), torch.tensor(20000), [0.05, 0.05]).item(), 3)
    0.368
    """
    if len(sigmas) != first.shape[-2]:
        raise ValueError(f"There are {len(sigmas)} sigmas for {first.shape[-2]} joints.")
    variances = (2 * torch.tensor(sigmas, device=first.device)) ** 2
    squared_distances = (first.float() - second.float()).square().sum(-1)
    similarity = torch.exp(-squared_distances / (2 * variances * areas.float().clamp(min=1e-6)[..., None]))
    return similarity.mean(-1) if used is None else (similarity * used).sum(-1) / used.sum(-1).clamp(min=1)


def suppress_poses(
    keypoints: Tensor, joint_scores: Tensor, scores: Tensor, areas: Tensor, sigmas: Sequence[float], threshold: float
) -> Tensor:
    """Indices of the poses (N, K, 2) to keep, best first: each drops the worse ones whose OKS with it is too high.

    Only the joints that the worse pose is confident of are compared. The rest are guesses, which differ even between
    two looks at one person.
    """
    confident = joint_scores > 0.3
    confident |= ~confident.any(1, keepdim=True)
    remaining, kept = scores.argsort(descending=True, stable=True), []
    while len(remaining):
        best, rest = remaining[0], remaining[1:]
        kept.append(int(best))
        similarity = oks(keypoints[rest], keypoints[best], (areas[rest] + areas[best]) / 2, sigmas, confident[rest])
        remaining = rest[similarity <= threshold]
    return torch.tensor(kept, dtype=torch.long, device=scores.device)


def distinct_poses(people: "Instances", oks_threshold: float) -> "Instances":
    """Drop the poses that repeat a better one of their class. The rest keep their order."""
    assert people.skeleton is not None
    if len(people) < 2:
        return people
    areas, (joints, scores) = BODY_SHARE_OF_BOX * box_areas(people.boxes), people.pose()
    labels = people.class_indices()
    kept, ranks = torch.zeros(len(people), dtype=torch.bool), people.pose_scores
    for label in labels.unique():
        (rows,) = (labels == label).nonzero(as_tuple=True)
        sigmas = people.skeleton.sigmas
        kept[rows[suppress_poses(joints[rows], scores[rows], ranks[rows], areas[rows], sigmas, oks_threshold)]] = True
    return people[kept]
