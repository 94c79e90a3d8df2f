"""Stacked hourglasses with attention maps, corner heads and a mask branch."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from poseseg.blocks import BasicBlock, ConvNorm, CornerPool
from poseseg.blocks.residual import Residual
from poseseg.codecs.corners import CornerMaps
from poseseg.networks.csp import yolov5_backbone
from poseseg.networks.normalize import Normalize

Block = Callable[[int, int, int], nn.Module]
_RARE = -2.19  # the logit of 0.1


class Preset(NamedTuple):
    """`widths` are the hourglass's, at strides 4 to 32. With a `detector_width`, a YOLO backbone is its descent."""

    stacks: int
    widths: tuple[int, int, int, int]
    block: Block = BasicBlock
    head_kernel: int = 3
    detector_width: int | None = None


class Descent(nn.ModuleList):
    """Layers in a row. Returns the output of each."""

    def forward(self, x: Tensor) -> list[Tensor]:
        return [x := layer(x) for layer in self]


def _halvings(preset: Preset) -> list[nn.Module]:
    return [preset.block(source, target, 2) for source, target in pairwise(preset.widths)]


class Ascent(nn.Module):
    """The rising half of an hourglass: maps at strides 4 to 32, to the merged maps at strides 16, 8 and 4."""

    def __init__(self, channels: Sequence[int], widths: Sequence[int], block: Block) -> None:
        super().__init__()
        self.skips = nn.ModuleList(block(source, target, 1) for source, target in zip(channels, widths, strict=True))
        self.rises = nn.ModuleList(block(source, target, 1) for target, source in pairwise(widths))

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        x = self.skips[3](maps[3])
        return [x := self.skips[i](maps[i]) + F.interpolate(self.rises[i](x), scale_factor=2.0) for i in (2, 1, 0)]


def _head(channels: int, preset: Preset, outputs: int, bias: float | None = None) -> nn.Sequential:
    last = nn.Conv2d(preset.widths[0], outputs, 1)
    if bias is not None and last.bias is not None:
        nn.init.constant_(last.bias, bias)
    return nn.Sequential(nn.Conv2d(channels, preset.widths[0], preset.head_kernel, padding="same"), nn.ReLU(), last)


class PooledPair(nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        return self[0](x) + self[1](x)


class CornerHead(nn.Module):
    """(B, C, H, W) to one corner's heat maps, embeddings and offsets."""

    def __init__(self, preset: Preset, classes: int, pools: Sequence[CornerPool]) -> None:
        super().__init__()
        width = preset.widths[0]
        pair = PooledPair(nn.Sequential(ConvNorm(width, width // 2, 3), pool) for pool in pools)
        self.pooling = nn.Sequential(
            Residual([pair, ConvNorm(width // 2, width, 3, activation=None)], ConvNorm(width, width, activation=None)),
            ConvNorm(width, width, 3),
        )
        self.heat = _head(width, preset, classes, _RARE)
        self.embedding = _head(width, preset, 1)
        self.offset = _head(width, preset, 2)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = self.pooling(x)
        return self.heat(x), self.embedding(x), self.offset(x)


class Heads(nn.Module):
    def __init__(self, preset: Preset, classes: int) -> None:
        super().__init__()
        self.attention = nn.ModuleList(_head(width, preset, 1, _RARE) for width in preset.widths[2::-1])
        self.top_left = CornerHead(preset, classes, [CornerPool("top"), CornerPool("left")])
        self.bottom_right = CornerHead(preset, classes, [CornerPool("bottom"), CornerPool("right")])

    def forward(self, merged: Sequence[Tensor], features: Tensor) -> CornerMaps:
        pairs = zip(self.top_left(features), self.bottom_right(features), strict=True)
        heat, embeddings, offsets = (torch.stack(pair, 1) for pair in pairs)
        return CornerMaps(heat, embeddings, offsets, [head(x) for head, x in zip(self.attention, merged, strict=True)])


class MaskBranch(nn.Module):
    """The stem's map at stride 2 and the last features at stride 4, to logits (B, 1, H/4, W/4)."""

    def __init__(self, stem_width: int, width: int) -> None:
        super().__init__()
        self.detail = nn.Sequential(ConvNorm(stem_width, width // 2, 3), nn.MaxPool2d(2, ceil_mode=True))
        self.fuse = nn.Sequential(
            ConvNorm(width // 2 + width, width, 3), ConvNorm(width, width // 2, 3), nn.Conv2d(width // 2, 1, 1)
        )

    def forward(self, stem: Tensor, features: Tensor) -> Tensor:
        return self.fuse(torch.cat([self.detail(stem), features], 1))


class Bridge(nn.Module):
    """One stack's input and features, to the next stack's maps at strides 4 to 32."""

    def __init__(self, preset: Preset) -> None:
        super().__init__()
        width = preset.widths[0]
        self.input = ConvNorm(width, width, activation=None)
        self.features = ConvNorm(width, width, activation=None)
        self.descent = Descent([preset.block(width, width, 1), *_halvings(preset)])

    def forward(self, x: Tensor, features: Tensor) -> list[Tensor]:
        return self.descent(torch.relu(self.input(x) + self.features(features)))


class SaccadeNetwork(nn.Module):
    """RGB in 0..1 (B, 3, H, W), with sides that are multiples of 32, to corner maps and mask logits."""

    def __init__(self, preset: Preset, classes: int, masks: bool) -> None:
        super().__init__()
        width = preset.widths[0]
        self.backbone: nn.Module
        if preset.detector_width:
            stem_width, *channels = (preset.detector_width << level for level in range(5))
            self.backbone = yolov5_backbone(stem_width, swin_blocks=(8,))
            self.backbone.finest_stride = 2
        else:
            stem_width, channels = width // 2, list(preset.widths)
            stem = nn.Sequential(Normalize(), ConvNorm(3, stem_width, 7, 2))
            self.backbone = Descent([stem, BasicBlock(stem_width, width, 2), *_halvings(preset)])
        self.bridges = nn.ModuleList(Bridge(preset) for _ in range(preset.stacks - 1))
        self.ascents = nn.ModuleList(
            Ascent(preset.widths if stack else channels, preset.widths, preset.block) for stack in range(preset.stacks)
        )
        self.features = nn.ModuleList(ConvNorm(width, width, 3) for _ in range(preset.stacks))
        self.heads = nn.ModuleList(Heads(preset, classes) for _ in range(preset.stacks))
        self.mask = MaskBranch(stem_width, width) if masks else None

    def forward(self, images: Tensor, stacks: int = 1) -> tuple[list[CornerMaps], Tensor | None]:
        """Only the heads of the last so many `stacks` run."""
        (stem, *maps), outputs = self.backbone(images), []
        for stack, ascent in enumerate(self.ascents):
            merged = ascent(maps)
            features = self.features[stack](merged[-1])
            if len(self.ascents) - stack <= stacks:
                outputs.append(self.heads[stack](merged, features))
            if stack < len(self.bridges):
                maps = self.bridges[stack](maps[0], features)
        return outputs, None if self.mask is None else self.mask(stem, features)
