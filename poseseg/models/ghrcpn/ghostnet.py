"""GhostNet 1.0x (Han et al. 2020) up to its last map, on which the paper tries attentional fusion."""

from torch import Tensor, nn

from poseseg.blocks import ConvNorm, GhostBottleneck

# Kernel, hidden channels, output channels, squeeze-and-excite, stride.
_BOTTLENECKS = [
    (3, 16, 16, False, 1), (3, 48, 24, False, 2), (3, 72, 24, False, 1), (5, 72, 40, True, 2),
    (5, 120, 40, True, 1), (3, 240, 80, False, 2), (3, 200, 80, False, 1), (3, 184, 80, False, 1),
    (3, 184, 80, False, 1), (3, 480, 112, True, 1), (3, 672, 112, True, 1), (5, 672, 160, True, 2),
    (5, 960, 160, False, 1), (5, 960, 160, True, 1), (5, 960, 160, False, 1), (5, 960, 160, True, 1),
]  # fmt: skip


class GhostNet(nn.Module):
    """(B, 3, H, W) to a list of one map (B, 960, H/32, W/32)."""

    channels = (960,)

    def __init__(self, aff: bool) -> None:
        super().__init__()
        self.layers, width = nn.Sequential(ConvNorm(3, 16, 3, 2)), 16
        for kernel, hidden, out, excites, stride in _BOTTLENECKS:
            self.layers.append(GhostBottleneck(width, out, hidden, kernel, stride, 0.25 * excites, aff))
            width = out
        self.layers.append(ConvNorm(width, self.channels[0]))

    def forward(self, images: Tensor) -> list[Tensor]:
        return [self.layers(images)]
