"""Pyramidal convolution (Duta et al. 2020, "Pyramidal Convolution")."""

import torch
from torch import Tensor, nn

from poseseg.blocks.conv import yolo_norm

_KERNELS_AND_GROUPS = [(3, 1), (5, 4), (7, 8), (9, 16)]
_WIDTH_DIVISORS = {1: [1], 2: [2, 2], 3: [4, 4, 2], 4: [4, 4, 4, 4]}


class PyConv(nn.Module):
    """Parallel convolutions of 3x3 up to 9x9, the larger in more groups, then batch norm and SiLU (Duta et al. 2020).

    Shape: (B, in_channels, H, W) to (B, out_channels, H / stride, W / stride).

    >>> PyConv(16, 64, stride=2)(torch.randn(2, 16, 9, 6)).shape
    torch.Size([2, 64, 5, 3])
    """

    def __init__(self, in_channels: int, out_channels: int, stride: int = 1, levels: int = 4) -> None:
        super().__init__()
        if levels not in _WIDTH_DIVISORS:
            raise ValueError(f"levels must be 1, 2, 3 or 4, not {levels}.")
        plan = list(zip(_KERNELS_AND_GROUPS, _WIDTH_DIVISORS[levels], strict=False))
        (_, most_groups), divisor = plan[-1]
        if in_channels % most_groups or out_channels % (most_groups * divisor):
            raise ValueError(
                f"With {levels} levels, in_channels must be a multiple of {most_groups} and out_channels of "
                f"{most_groups * divisor}; got {in_channels} and {out_channels}."
            )
        self.levels = nn.ModuleList(
            nn.Conv2d(in_channels, out_channels // divisor, kernel, stride, kernel // 2, groups=groups, bias=False)
            for (kernel, groups), divisor in plan
        )
        self.norm = yolo_norm(out_channels)
        self.activation = nn.SiLU()

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.norm(torch.cat([level(x) for level in self.levels], 1)))
