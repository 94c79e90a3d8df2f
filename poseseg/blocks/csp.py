"""Cross-stage partial blocks (Wang et al. 2020, "CSPNet"), in the three-convolution form of YOLOv5."""

import torch
from torch import Tensor, nn

from poseseg.blocks.conv import ConvSiLU
from poseseg.blocks.swin import SwinBlock


class _CrossStage(nn.Module):
    """Half the channels go through `units` and half go round them."""

    def __init__(self, in_channels: int, out_channels: int, units: list[nn.Module]) -> None:
        super().__init__()
        half = out_channels // 2
        self.main = ConvSiLU(in_channels, half)
        self.units = nn.Sequential(*units)
        self.side = ConvSiLU(in_channels, half)
        self.out = ConvSiLU(2 * half, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.out(torch.cat([self.units(self.main(x)), self.side(x)], 1))


class _Unit(nn.Module):
    def __init__(self, channels: int, residual: bool) -> None:
        super().__init__()
        self.body = nn.Sequential(ConvSiLU(channels, channels), ConvSiLU(channels, channels, 3))
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x) if self.residual else self.body(x)


class C3(_CrossStage):
    """A cross-stage block of `depth` pairs of a 1x1 and a 3x3 convolution.

    Shape: (B, in_channels, H, W) to (B, out_channels, H, W).
    """

    def __init__(self, in_channels: int, out_channels: int, depth: int = 1, residual: bool = True) -> None:
        super().__init__(in_channels, out_channels, [_Unit(out_channels // 2, residual) for _ in range(depth)])


class C3ST(_CrossStage):
    """A cross-stage block of Swin layers, alternately plain and shifted (Xu et al. 2023; Guo et al. 2025).

    Shape: (B, in_channels, H, W) to (B, out_channels, H, W). By default a head has 32 channels.

    >>> C3ST(16, 64, window_size=4)(torch.randn(2, 16, 7, 10)).shape
    torch.Size([2, 64, 7, 10])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int | None = None,
        heads: int | None = None,
        window_size: int = 8,
        depth: int = 2,
    ) -> None:
        width = out_channels or in_channels
        layers: list[nn.Module] = [SwinBlock(width // 2, heads, window_size, shifted=i % 2 == 1) for i in range(depth)]
        super().__init__(in_channels, width, layers)
