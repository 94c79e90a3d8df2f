"""Convolution, batch norm and activation as one layer."""

from collections.abc import Callable

from torch import Tensor, nn

Activation = Callable[[], nn.Module] | None


class ConvNorm(nn.Module):
    """A convolution without bias, batch norm and an optional activation.

    Shape: (B, in_channels, H, W) to (B, out_channels, H / stride, W / stride).
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 1,
        stride: int = 1,
        groups: int = 1,
        activation: Activation = nn.ReLU,
        norm: Callable[[int], nn.BatchNorm2d] = nn.BatchNorm2d,
    ) -> None:
        super().__init__()
        padding = (kernel_size - 1) // 2
        self.conv = nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, groups=groups, bias=False)
        self.norm = norm(out_channels)
        self.activation = activation() if activation else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.norm(self.conv(x)))


def yolo_norm(channels: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(channels, eps=1e-3, momentum=0.03)


class ConvSiLU(ConvNorm):
    """`ConvNorm` as the YOLO family sets it: SiLU, and a batch norm with slow statistics."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: int = 1, stride: int = 1, groups: int = 1
    ) -> None:
        super().__init__(in_channels, out_channels, kernel_size, stride, groups, nn.SiLU, yolo_norm)
