"""The cross-stage backbone and the path-aggregation neck that the YOLO models share."""

from collections.abc import Callable, Collection, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from poseseg.blocks import C3, C3ST, ConvSiLU

# The number that YOLOv5 gives each stage's block, and its depth.
_DEPTHS = {2: 1, 4: 2, 6: 3, 8: 1}


class PyramidPooling(nn.Module):
    """Three max-pools in a row, all kept: equal to parallel pools of k, 2k - 1 and 3k - 2. Keeps the shape."""

    def __init__(self, channels: int, kernel_size: int) -> None:
        super().__init__()
        self.reduce = ConvSiLU(channels, channels // 2)
        self.pool = nn.MaxPool2d(kernel_size, 1, kernel_size // 2)
        self.out = ConvSiLU(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        pooled = [self.reduce(x)]
        for _ in range(3):
            pooled.append(self.pool(pooled[-1]))
        return self.out(torch.cat(pooled, 1))


class CSPBackbone(nn.Module):
    """A stem of stride 2, then stages that each halve the map and apply their blocks.

    Args:
        widths: Channels of the stem and of each stage.

    Shape: (B, 3, H, W) to a list of (B, channels[i], H / 2**(i+3), W / 2**(i+3)).
    With `finest_stride` set lower, the list starts with the finer maps too.
    """

    finest_stride = 8

    def __init__(self, stem: nn.Module, widths: Sequence[int], stages: Sequence[Sequence[nn.Module]]) -> None:
        super().__init__()
        self.channels = list(widths[2:])
        self.stem = stem
        self.stages = nn.ModuleList(
            nn.Sequential(ConvSiLU(source, target, 3, 2), *blocks)
            for (source, target), blocks in zip(pairwise(widths), stages, strict=True)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [self.stem(images)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return [x for level, x in enumerate(maps) if 2 << level >= self.finest_stride]


def yolov5_backbone(stem_width: int, swin_blocks: Collection[int], window_size: int = 8) -> CSPBackbone:
    """YOLOv5's three-level backbone, release 6.1, with Swin layers in those of the blocks 2, 4, 6, 8 that are named."""
    widths = [stem_width << stage for stage in range(5)]
    stages: list[list[nn.Module]] = [
        [C3ST(width, window_size=window_size) if block in swin_blocks else C3(width, width, depth)]
        for width, (block, depth) in zip(widths[1:], _DEPTHS.items(), strict=True)
    ]
    stages[-1].append(PyramidPooling(widths[-1], 5))
    return CSPBackbone(ConvSiLU(3, stem_width, 6, 2), widths, stages)


def halving_conv(channels: int) -> nn.Module:
    return ConvSiLU(channels, channels, 3, 2)


def upsample(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0)


class PANet(nn.Module):
    """A top-down and then a bottom-up pass (Liu et al. 2018). Maps come finest first and keep their shapes."""

    def __init__(self, channels: Sequence[int], halve: Callable[[int], nn.Module] = halving_conv) -> None:
        super().__init__()
        pairs = list(pairwise(channels))
        self.lateral = nn.ModuleList(ConvSiLU(coarse, fine) for fine, coarse in pairs)
        self.top_down = nn.ModuleList(C3(2 * fine, fine, residual=False) for fine, _ in pairs)
        self.shrink = nn.ModuleList(halve(fine) for fine, _ in pairs)
        self.bottom_up = nn.ModuleList(C3(2 * fine, coarse, residual=False) for fine, coarse in pairs)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        x, laterals = maps[-1], []
        for level in reversed(range(len(self.lateral))):
            laterals.append(self.lateral[level](x))
            x = self.top_down[level](torch.cat([upsample(laterals[-1]), maps[level]], 1))
        outputs = [x]
        for shrink, bottom_up, lateral in zip(self.shrink, self.bottom_up, reversed(laterals), strict=True):
            outputs.append(bottom_up(torch.cat([shrink(outputs[-1]), lateral], 1)))
        return outputs
