"""Attentional feature fusion (Dai et al. 2021, "Attentional Feature Fusion")."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class LoneSampleNorm(nn.BatchNorm2d):
    """Batch norm that uses its running statistics when one pooled sample gives it none of its own."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training and x.numel() == x.shape[1]:
            return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)
        return super().forward(x)


def _context(channels: int, hidden: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels, hidden, 1),
        LoneSampleNorm(hidden),
        nn.ReLU(),
        nn.Conv2d(hidden, channels, 1),
        LoneSampleNorm(channels),
    )


class MSCAM(nn.Module):
    """Multi-scale channel attention (Dai et al. 2021): gates each channel by its local and its global context.

    Shape: (B, channels, H, W) to the same.

    >>> MSCAM(16)(torch.randn(2, 16, 7, 5)).shape
    torch.Size([2, 16, 7, 5])
    """

    def __init__(self, channels: int, reduction: int = 4) -> None:
        super().__init__()
        hidden = max(1, channels // reduction)
        self.local_context = _context(channels, hidden)
        self.global_context = _context(channels, hidden)

    def gate(self, x: Tensor) -> Tensor:
        """The attention weights, in 0..1 and of the input's shape."""
        return torch.sigmoid(self.local_context(x) + self.global_context(x.mean((2, 3), keepdim=True)))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x)


class AFF(nn.Module):
    """Attentional feature fusion (Dai et al. 2021): a learned, per-pixel replacement for `x + y`.

    With the weight w = MSCAM's gate of x + y, it returns 2 (w x + (1 - w) y), which is the plain sum at w = 0.5.

    Shape: two (B, channels, H, W) to one.

    >>> AFF(16)(torch.randn(2, 16, 7, 5), torch.randn(2, 16, 7, 5)).shape
    torch.Size([2, 16, 7, 5])
    """

    def __init__(self, channels: int, reduction: int = 4) -> None:
        super().__init__()
        self.attention = MSCAM(channels, reduction)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return 2 * (y + self.attention.gate(x + y) * (x - y))
