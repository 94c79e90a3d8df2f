"""HRNet (Sun et al. 2019, "Deep High-Resolution Representation Learning for Human Pose Estimation")."""

from collections.abc import Collection, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from poseseg.blocks import BasicBlock, Bottleneck, ConvNorm, GaffBlock, GaffNeck
from poseseg.networks.heatmap_heads import DeconvHead, HeatmapNetwork


def _path(widths: Sequence[int], source: int, target: int) -> nn.Module:
    """Bring one branch to another's width and resolution."""
    if source == target:
        return nn.Identity()
    if source > target:
        grow = nn.Upsample(scale_factor=2 ** (source - target))
        return nn.Sequential(ConvNorm(widths[source], widths[target], activation=None), grow)
    steps = [ConvNorm(widths[source], widths[source], 3, 2) for _ in range(target - source - 1)]
    return nn.Sequential(*steps, ConvNorm(widths[source], widths[target], 3, 2, activation=None))


class HighResolutionModule(nn.Module):
    """Residual blocks on each branch, then every one of the first `outputs` branches sums all branches."""

    def __init__(self, widths: Sequence[int], depth: int, gaff_branches: Collection[int], outputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(*(GaffBlock(width) if i in gaff_branches else BasicBlock(width) for _ in range(depth)))
            for i, width in enumerate(widths)
        )
        self.exchange = nn.ModuleList(
            nn.ModuleList(_path(widths, source, target) for source in range(len(widths))) for target in range(outputs)
        )

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        maps = [branch(x) for branch, x in zip(self.branches, maps, strict=True)]
        return [
            reduce(torch.add, [path(x) for path, x in zip(paths.children(), maps, strict=True)]).relu()
            for paths in self.exchange
        ]


class HRNet(nn.Module):
    """Four parallel branches of `width` x 1, 2, 4, 8 channels at strides 4 to 32. The defaults build W32.

    Args:
        modules: How many modules the stages with two, three and four branches have.
        depth: Blocks per branch and module.
        necks: Bottlenecks in the first stage, of `stem_width` inside and `neck_width` outside.
        gaff_necks, gaff_branches: Where Gaff blocks replace ResNet's.
        outputs: How many branches to return, finest first.

    Shape: (B, 3, H, W), sides multiples of 32, to a list of (B, channels[i], H / 2**(i+2), W / 2**(i+2)).
    """

    def __init__(
        self,
        width: int = 32,
        modules: Sequence[int] = (1, 4, 3),
        depth: int = 4,
        stem_width: int = 64,
        necks: int = 4,
        neck_width: int = 256,
        gaff_necks: bool = False,
        gaff_branches: Collection[int] = (),
        outputs: int = 1,
    ) -> None:
        super().__init__()
        widths = [width << branch for branch in range(4)]
        neck = GaffNeck if gaff_necks else Bottleneck
        self.channels = widths[:outputs]
        self.stem = nn.Sequential(ConvNorm(3, stem_width, 3, 2), ConvNorm(stem_width, stem_width, 3, 2))
        self.stage1 = nn.Sequential(
            *(neck(neck_width if i else stem_width, neck_width, stem_width) for i in range(necks))
        )
        self.first_branch = ConvNorm(neck_width, width, 3)
        self.new_branch = nn.ModuleList(
            ConvNorm(source, target, 3, 2)
            for source, target in zip([neck_width, *widths[1:3]], widths[1:], strict=True)
        )
        self.stages = nn.ModuleList()
        for branches, count in enumerate(modules, start=2):
            sums = [branches] * (count - 1) + [outputs if branches == 4 else branches]
            self.stages.append(
                nn.Sequential(*(HighResolutionModule(widths[:branches], depth, gaff_branches, n) for n in sums))
            )

    def forward(self, images: Tensor) -> list[Tensor]:
        coarsest = self.stage1(self.stem(images))
        maps = [self.first_branch(coarsest)]
        for new_branch, stage in zip(self.new_branch, self.stages, strict=True):
            maps = stage([*maps, new_branch(coarsest)])
            coarsest = maps[-1]
        return maps


def hrnet_pose(joints: int, visibility: bool, **trunk: Any) -> HeatmapNetwork:
    """HRNet with its own head: a 1x1 convolution on the finest branch."""
    backbone = HRNet(**trunk)
    return HeatmapNetwork(backbone, DeconvHead(backbone.channels[0], 4, joints, visibility))
