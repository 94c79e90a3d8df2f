"""Coordinate attention (Hou et al. 2021, "Coordinate Attention for Efficient Mobile Network Design")."""

import torch
from torch import Tensor, nn


class CoordAttention(nn.Module):
    """Gates each channel by row and by column, so that attention keeps track of position (Hou et al. 2021).

    Shape: (B, channels, H, W) to the same.

    >>> CoordAttention(16)(torch.randn(2, 16, 7, 5)).shape
    torch.Size([2, 16, 7, 5])
    """

    def __init__(self, channels: int, reduction: int = 32) -> None:
        super().__init__()
        hidden = max(8, channels // reduction)
        self.squeeze = nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.BatchNorm2d(hidden), nn.Hardswish())
        self.row_gate = nn.Conv2d(hidden, channels, 1)
        self.column_gate = nn.Conv2d(hidden, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        height = x.shape[2]
        strip = self.squeeze(torch.cat([x.mean(3), x.mean(2)], 2)[..., None])
        rows, columns = strip[:, :, :height], strip[:, :, height:].transpose(2, 3)
        return x * self.row_gate(rows).sigmoid() * self.column_gate(columns).sigmoid()
