"""The anchor head, and the network that joins it to a backbone and a neck."""

import math
from collections.abc import Sequence

import torch
from einops import rearrange
from torch import Tensor, nn

from poseseg.blocks import ConvSiLU, CoordAttention
from poseseg.codecs.anchors import ANCHORS_PER_LEVEL, AnchorOutputs

_JOINT_MAP_WIDTH = 64
_JOINT_MAP_PRIOR = -5.0


def _box_layer(channels: int, classes: int, stride: int) -> nn.Conv2d:
    layer = nn.Conv2d(channels, ANCHORS_PER_LEVEL * (5 + classes), 1)
    assert layer.bias is not None
    with torch.no_grad():  # start from the priors: about 8 objects in 640 x 640, of any class
        bias = layer.bias.view(ANCHORS_PER_LEVEL, -1)
        bias[:, 4] += math.log(8 / (640 / stride) ** 2)
        bias[:, 5:] += math.log(0.6 / (classes - 0.99))
    return layer


def _joint_features(channels: int, attention: bool, depth: int) -> nn.Sequential:
    """`depth` depthwise 3x3 convolutions, with a 1x1 between each two."""
    layers = [ConvSiLU(channels, channels, *((1,) if i % 2 else (3, 1, channels))) for i in range(2 * depth - 1)]
    return nn.Sequential(*([CoordAttention(channels)] if attention else []), *layers)


def _joint_map_layers(channels: int, joints: int) -> nn.Sequential:
    output = nn.Conv2d(_JOINT_MAP_WIDTH, 3 * joints, 1)
    assert output.bias is not None
    nn.init.constant_(output.bias[2::3], _JOINT_MAP_PRIOR)
    return nn.Sequential(ConvSiLU(channels, _JOINT_MAP_WIDTH, 3), output)


def _per_anchor(x: Tensor) -> Tensor:
    return rearrange(x, "b (anchor value) h w -> b anchor h w value", anchor=ANCHORS_PER_LEVEL)


class AnchorHead(nn.Module):
    """Maps (B, channels[i], H, W), finest first, to `AnchorOutputs`.

    Args:
        joints: How many each object has; 0 for boxes alone.
        attention: Coordinate attention before the joints' layers.
        depth: Depthwise convolutions before the joints' output; 0 for the output alone.
        joint_maps: Also mark, on the finest level, where anyone's joints are.
    """

    def __init__(
        self,
        channels: Sequence[int],
        classes: int,
        joints: int = 0,
        attention: bool = False,
        depth: int = 0,
        joint_maps: bool = False,
    ) -> None:
        super().__init__()
        self.boxes = nn.ModuleList(_box_layer(width, classes, 8 << level) for level, width in enumerate(channels))
        posed = channels if joints else ()
        self.joint_features = nn.ModuleList(_joint_features(width, attention, depth) for width in posed)
        self.joints = nn.ModuleList(nn.Conv2d(width, ANCHORS_PER_LEVEL * 3 * joints, 1) for width in posed)
        self.joint_maps = _joint_map_layers(channels[0], joints) if joint_maps else None

    def forward(self, maps: list[Tensor]) -> AnchorOutputs:
        boxes = [_per_anchor(layer(x)) for layer, x in zip(self.boxes, maps, strict=True)]
        branches = zip(self.joint_features, self.joints, maps, strict=False)
        joints = [_per_anchor(layer(features(x))) for features, layer, x in branches]
        joint_maps = None if self.joint_maps is None else self.joint_maps(maps[0]).unflatten(1, (-1, 3))
        return AnchorOutputs(boxes, joints, joint_maps)


class YOLONetwork(nn.Module):
    """RGB in 0..1 (B, 3, H, W) to `AnchorOutputs`."""

    def __init__(self, backbone: nn.Module, neck: nn.Module, head: AnchorHead) -> None:
        super().__init__()
        self.backbone = backbone
        self.neck = neck
        self.head = head

    def forward(self, images: Tensor) -> AnchorOutputs:
        return self.head(self.neck(self.backbone(images)))
