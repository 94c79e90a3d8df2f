"""The losses of CornerNet-Saccade, and of its mask branch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from poseseg.codecs.corners import CornerMaps, CornerTargets

_EMBEDDING_WEIGHT = 0.1
# A batch without hands would otherwise have all its pixels summed, and swamp the others.
_LEAST_HAND_SHARE = 0.01


def focal_loss(
    logits: Tensor, targets: Tensor, counted: Tensor | None = None, alpha: float | None = None, least: float = 1
) -> Tensor:
    """Summed over the `counted` cells, per positive one. Cells near a positive, where 0 < target < 1, cost less.

    Args:
        alpha: Weighs positives by this and the others by 1 - alpha.
        least: Divide by at least this many positives.

    >>> round(focal_loss(torch.zeros(1), torch.ones(1)).item(), 5)
    0.17329
    """
    logits, positive = logits.float(), targets == 1
    errors = torch.where(positive, -logits, logits)
    weights = torch.where(positive, alpha or 1, (1 - (alpha or 0)) * (1 - targets).square().square())
    costs = weights * errors.sigmoid().square() * F.softplus(errors)
    return (costs if counted is None else costs * counted).sum() / positive.sum().clamp(min=least)


def mask_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Logits (B, 1, h, w) are enlarged to the masks (B, H, W), as in prediction, and so learn edges within a cell."""
    enlarged = F.interpolate(logits.float().contiguous(), masks.shape[1:], mode="bilinear")[:, 0]
    return focal_loss(enlarged, masks.float(), least=_LEAST_HAND_SHARE * masks.numel())


def pull_and_push(embeddings: Tensor, images: Tensor, batch: int) -> tuple[Tensor, Tensor]:
    """An object's two embeddings (N, 2) attract; those of other objects of its image (N,) repel. Means over images."""
    together = images[:, None] == images
    neighbours, means = together.sum(1), embeddings.mean(1)
    pull = (embeddings - means[:, None]).square().sum(1) / neighbours
    closeness = (1 - (means[:, None] - means).abs()).clamp(min=0) * together.fill_diagonal_(False)
    push = closeness.sum(1) / (neighbours * (neighbours - 1)).clamp(min=1)
    return pull.sum() / batch, push.sum() / batch


def corner_loss(maps: CornerMaps, targets: CornerTargets, attention_alpha: float | None = None) -> Tensor:
    """One stack's attention, heat maps, embeddings and offsets."""

    def at_corners(values: Tensor) -> Tensor:
        corner = torch.arange(2, device=values.device)
        return values[targets.images[:, None], corner, :, targets.cells[..., 1], targets.cells[..., 0]].float()

    loss = F.smooth_l1_loss(at_corners(maps.offsets), targets.offsets, reduction="sum") / max(1, len(targets.images))
    pull, push = pull_and_push(at_corners(maps.embeddings)[..., 0], targets.images, len(maps.heat))
    for corner in range(2):
        loss = loss + focal_loss(maps.heat[:, corner], targets.heat[:, corner], targets.counted[:, corner])
    for logits, wanted in zip(maps.attention, targets.attention, strict=True):
        loss = loss + focal_loss(logits, wanted, alpha=attention_alpha)
    return loss + _EMBEDDING_WEIGHT * (pull + push)
