"""Losses on per-joint maps."""

import torch.nn.functional as F
from torch import Tensor


def heatmap_loss(heatmaps: Tensor, targets: Tensor, weights: Tensor, hard_joints: int = 0) -> Tensor:
    """Half the mean squared error of maps (B, K, H, W), weighted per joint (B, K).

    With `hard_joints`, only that many of each person's worst joints count (CPN's online hard keypoint mining).
    """
    errors = 0.5 * (heatmaps.float() - targets).square().mean((2, 3)) * weights.square()
    return (errors.topk(min(hard_joints, errors.shape[1])).values if hard_joints else errors).mean()


def visibility_loss(logits: Tensor, targets: Tensor, visible: Tensor) -> Tensor:
    """Cross-entropy of logit maps (B, K, H, W) against flags (B, K), where the target heat maps put each joint."""
    flags = visible.float()[..., None, None].expand_as(targets)
    total = F.binary_cross_entropy_with_logits(logits.float(), flags, weight=targets, reduction="sum")
    return total / targets.sum().clamp(min=1)
