"""Residual blocks: a body, a shortcut and a way to join them."""

import torch
from torch import Tensor, nn

from poseseg.blocks.conv import Activation, ConvNorm


class Residual(nn.Module):
    """activation(fuse(shortcut(x), body(x))), where the default shortcut is the identity and `fuse` a sum."""

    def __init__(
        self,
        body: list[nn.Module],
        shortcut: nn.Module | None = None,
        fuse: nn.Module | None = None,
        activation: Activation = nn.ReLU,
    ) -> None:
        super().__init__()
        self.body = nn.Sequential(*body)
        self.shortcut = nn.Identity() if shortcut is None else shortcut
        self.fuse = fuse
        self.activation = activation() if activation else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        join = torch.add if self.fuse is None else self.fuse
        return self.activation(join(self.shortcut(x), self.body(x)))


def projection(in_channels: int, out_channels: int, stride: int = 1, always: bool = False) -> ConvNorm | None:
    """A 1x1 shortcut, or None where the identity has the right shape."""
    needed = always or stride != 1 or in_channels != out_channels
    return ConvNorm(in_channels, out_channels, 1, stride, activation=None) if needed else None


class BasicBlock(Residual):
    """ResNet's two 3x3 convolutions (He et al. 2016).

    Shape: (B, in_channels, H, W) to (B, out_channels, H / stride, W / stride).
    """

    def __init__(self, in_channels: int, out_channels: int | None = None, stride: int = 1) -> None:
        width = out_channels or in_channels
        super().__init__(
            [ConvNorm(in_channels, width, 3, stride), ConvNorm(width, width, 3, activation=None)],
            projection(in_channels, width, stride),
        )


class Bottleneck(Residual):
    """ResNet's 1x1, 3x3, 1x1 bottleneck (He et al. 2016).

    Shape: (B, in_channels, H, W) to (B, out_channels, H, W).
    """

    def __init__(self, in_channels: int, out_channels: int, hidden_channels: int, always_project: bool = False) -> None:
        super().__init__(
            [
                ConvNorm(in_channels, hidden_channels),
                ConvNorm(hidden_channels, hidden_channels, 3),
                ConvNorm(hidden_channels, out_channels, activation=None),
            ],
            projection(in_channels, out_channels, always=always_project),
        )


class LinearBottleneck(Residual):
    """MobileNetV2's inverted residual (Sandler et al. 2018), as the light CornerNet-Saccade hand model uses it.

    Unlike MobileNetV2 it keeps a projected shortcut when the shape changes.

    Shape: (B, in_channels, H, W) to (B, out_channels, H / stride, W / stride).

    >>> LinearBottleneck(8, 16, stride=2)(torch.randn(2, 8, 9, 6)).shape
    torch.Size([2, 16, 5, 3])
    """

    def __init__(self, in_channels: int, out_channels: int, stride: int = 1, expansion: int = 2) -> None:
        hidden = expansion * in_channels
        super().__init__(
            [
                ConvNorm(in_channels, hidden, activation=nn.ReLU6),
                ConvNorm(hidden, hidden, 3, stride, groups=hidden, activation=nn.ReLU6),
                ConvNorm(hidden, out_channels, activation=None),
            ],
            projection(in_channels, out_channels, stride),
            activation=None,
        )
