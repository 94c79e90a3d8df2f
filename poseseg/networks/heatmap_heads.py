"""Heads that turn a backbone's maps into one heat map per joint, and the network that joins the two."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from poseseg.blocks import Bottleneck, ConvNorm
from poseseg.codecs.heatmaps import STRIDE


class PoseMaps(NamedTuple):
    """Each (B, K, H/4, W/4). `coarse` holds the earlier guesses that only training supervises.

    `features` are the backbone's maps, in their own shapes.
    """

    heatmaps: Tensor
    visibility: Tensor | None
    coarse: list[Tensor]
    features: list[Tensor]


def _resize(x: Tensor, size: Sequence[int]) -> Tensor:
    return x if tuple(x.shape[2:]) == tuple(size) else F.interpolate(x, tuple(size), mode="bilinear")


class HeatmapHead(nn.Module):
    """Base of the heads. The first axis of every tensor in the layers named by `joint_layers` is the joint."""

    joint_layers: tuple[str, ...] = ("heatmaps", "visibility")
    heatmaps: nn.Module
    visibility: nn.Module | None

    def add_outputs(self, heatmaps: nn.Module, width: int, joints: int, visibility: bool) -> None:
        self.heatmaps = heatmaps
        self.visibility = nn.Conv2d(width, joints, 1) if visibility else None

    def outputs(self, features: Tensor, coarse: list[Tensor]) -> PoseMaps:
        return PoseMaps(
            self.heatmaps(features), None if self.visibility is None else self.visibility(features), coarse, []
        )


class DeconvHead(HeatmapHead):
    """SimpleBaseline's head (Xiao et al. 2018): transposed convolutions from `stride` to 4, then a 1x1.

    At stride 4 only the 1x1 remains, which is HRNet's head.
    """

    def __init__(self, channels: int, stride: int, joints: int, visibility: bool, width: int = 256) -> None:
        super().__init__()
        self.upsample = nn.Sequential()
        for _ in range(round(math.log2(stride / STRIDE))):
            deconv = nn.ConvTranspose2d(channels, width, 4, 2, 1, bias=False)
            self.upsample.append(nn.Sequential(deconv, nn.BatchNorm2d(width), nn.ReLU()))
            channels = width
        heatmaps = nn.Conv2d(channels, joints, 1)
        for parameter in heatmaps.parameters():
            nn.init.normal_(parameter, std=0.001)
        self.add_outputs(heatmaps, channels, joints, visibility)

    def forward(self, maps: list[Tensor], size: tuple[int, int]) -> PoseMaps:
        return self.outputs(_resize(self.upsample(maps[-1]), size), [])


def _output_norm(joints: int) -> nn.BatchNorm2d:
    """Starts at the scale of a heat map, which is almost everywhere 0, and not at unit variance."""
    norm = nn.BatchNorm2d(joints)
    nn.init.constant_(norm.weight, 0.01)
    return norm


class CascadedPyramidHead(HeatmapHead):
    """CPN's GlobalNet and RefineNet (Chen et al. 2018) on maps of `channels`, finest first."""

    joint_layers = (*HeatmapHead.joint_layers, "global_heatmaps", "global_norms")

    def __init__(
        self, channels: Sequence[int], joints: int, visibility: bool, width: int = 256, hidden: int = 128
    ) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(ConvNorm(source, width) for source in channels)
        self.top_down = nn.ModuleList(ConvNorm(width, width, activation=None) for _ in channels[1:])
        self.global_features = nn.ModuleList(ConvNorm(width, width) for _ in channels)
        self.global_heatmaps = nn.ModuleList(nn.Conv2d(width, joints, 3, padding=1, bias=False) for _ in channels)
        self.global_norms = nn.ModuleList(_output_norm(joints) for _ in channels)
        self.refine = nn.ModuleList(
            nn.Sequential(*(Bottleneck(width, width, hidden, always_project=True) for _ in range(level)))
            for level in range(len(channels))
        )
        self.merge = Bottleneck(len(channels) * width, width, hidden)
        self.add_outputs(ConvNorm(width, joints, 3, activation=None, norm=_output_norm), width, joints, visibility)

    def forward(self, maps: list[Tensor], size: tuple[int, int]) -> PoseMaps:
        pyramid = [lateral(x) for lateral, x in zip(self.lateral, maps, strict=True)]
        for level in reversed(range(len(self.top_down))):
            finer = pyramid[level]
            pyramid[level] = finer + self.top_down[level](_resize(pyramid[level + 1], finer.shape[2:]))
        coarse = []
        if self.training:
            layers = zip(self.global_features, self.global_heatmaps, self.global_norms, pyramid, strict=True)
            coarse = [norm(_resize(heatmaps(features(x)), size)) for features, heatmaps, norm, x in layers]
        refined = [_resize(refine(x), size) for refine, x in zip(self.refine, pyramid, strict=True)]
        return self.outputs(self.merge(torch.cat(refined, 1)), coarse)


class HeatmapNetwork(nn.Module):
    """Normalised crops (B, 3, H, W) to `PoseMaps`. The backbone returns a list of maps."""

    def __init__(self, backbone: nn.Module, head: HeatmapHead) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = head

    def forward(self, crops: Tensor) -> PoseMaps:
        features = self.backbone(crops)
        heatmaps, visibility, coarse, _ = self.head(features, (crops.shape[2] // STRIDE, crops.shape[3] // STRIDE))
        return PoseMaps(heatmaps, visibility, coarse, features)
