"""Object keypoint similarity (OKS), as COCO defines it, and suppression by it."""

from collections.abc import Sequence

import torch
from torch import Tensor

# A person's outline fills about this share of their box: the area for OKS where no mask gives one.
BODY_SHARE_OF_BOX = 0.53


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
