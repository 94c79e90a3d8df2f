"""Ghost convolutions (Han et al. 2020, "GhostNet: More Features from Cheap Operations")."""

import math

import torch
from torch import Tensor, nn

from poseseg.blocks.aff import AFF
from poseseg.blocks.conv import Activation, ConvNorm
from poseseg.blocks.residual import Residual


class GhostModule(nn.Module):
    """A convolution for 1 / `ratio` of the channels, and depthwise ones of those for the rest (Han et al. 2020).

    Shape: (B, in_channels, H, W) to (B, out_channels, H / stride, W / stride).

    >>> GhostModule(8, 15, kernel_size=3)(torch.randn(2, 8, 7, 5)).shape
    torch.Size([2, 15, 7, 5])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 1,
        stride: int = 1,
        ratio: int = 2,
        activation: Activation = nn.ReLU,
    ) -> None:
        super().__init__()
        if ratio < 2:
            raise ValueError(f"ratio must be at least 2, not {ratio}.")
        real = math.ceil(out_channels / ratio)
        self.surplus = real * ratio - out_channels
        self.primary = ConvNorm(in_channels, real, kernel_size, stride, activation=activation)
        self.cheap = ConvNorm(real, real * (ratio - 1), 3, groups=real, activation=activation)

    def forward(self, x: Tensor) -> Tensor:
        real = self.primary(x)
        features = torch.cat([real, self.cheap(real)], 1)
        return features[:, : -self.surplus] if self.surplus else features


class _SqueezeExcite(nn.Module):
    def __init__(self, channels: int, ratio: float) -> None:
        super().__init__()
        hidden = 4 * max(1, int(channels * ratio / 4 + 0.5), math.ceil(0.9 * channels * ratio / 4))
        self.gate = nn.Sequential(
            nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1), nn.Hardsigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x.mean((2, 3), keepdim=True))


class GhostBottleneck(Residual):
    """GhostNet's residual block (Han et al. 2020). With `aff`, attentional fusion replaces its sum (Luo et al. 2021).

    Shape: (B, in_channels, H, W) to (B, out_channels, H / stride, W / stride).

    >>> GhostBottleneck(8, 24, hidden_channels=32, stride=2, aff=True)(torch.randn(2, 8, 9, 6)).shape
    torch.Size([2, 24, 5, 3])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden_channels: int | None = None,
        kernel_size: int = 3,
        stride: int = 1,
        se_ratio: float = 0.0,
        aff: bool = False,
    ) -> None:
        def depthwise(channels: int) -> ConvNorm:
            return ConvNorm(channels, channels, kernel_size, stride, groups=channels, activation=None)

        hidden = hidden_channels or 2 * out_channels
        body: list[nn.Module] = [GhostModule(in_channels, hidden)]
        if stride > 1:
            body.append(depthwise(hidden))
        if se_ratio > 0:
            body.append(_SqueezeExcite(hidden, se_ratio))
        body.append(GhostModule(hidden, out_channels, activation=None))
        shortcut = None
        if stride > 1 or in_channels != out_channels:
            shortcut = nn.Sequential(depthwise(in_channels), ConvNorm(in_channels, out_channels, activation=None))
        super().__init__(body, shortcut, AFF(out_channels) if aff else None, activation=None)
