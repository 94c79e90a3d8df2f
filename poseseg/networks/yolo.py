"""The anchor head, and the network that joins it to a backbone and a neck."""

import math
from collections.abc import Sequence

import torch
from einops import rearrange
from torch import Tensor, nn

ANCHORS_PER_LEVEL = 3
THREE_LEVEL_ANCHORS = (
    ((10, 13), (16, 30), (33, 23)),
    ((30, 61), (62, 45), (59, 119)),
    ((116, 90), (156, 198), (373, 326)),
)


def _box_layer(channels: int, classes: int, stride: int) -> nn.Conv2d:
    layer = nn.Conv2d(channels, ANCHORS_PER_LEVEL * (5 + classes), 1)
    assert layer.bias is not None
    with torch.no_grad():  # start from the priors: about 8 objects in 640 x 640, of any class
        bias = layer.bias.view(ANCHORS_PER_LEVEL, -1)
        bias[:, 4] += math.log(8 / (640 / stride) ** 2)
        bias[:, 5:] += math.log(0.6 / (classes - 0.99))
    return layer


def _per_anchor(x: Tensor) -> Tensor:
    return rearrange(x, "b (anchor value) h w -> b anchor h w value", anchor=ANCHORS_PER_LEVEL)


class AnchorHead(nn.Module):
    """Maps (B, channels[i], H, W) to raw outputs (B, anchors, H, W, 5 + classes)."""

    def __init__(self, channels: Sequence[int], classes: int) -> None:
        super().__init__()
        self.boxes = nn.ModuleList(_box_layer(width, classes, 8 << level) for level, width in enumerate(channels))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        return [_per_anchor(layer(x)) for layer, x in zip(self.boxes, maps, strict=True)]


class YOLONetwork(nn.Module):
    """RGB in 0..1 (B, 3, H, W) to the head's raw outputs, finest level first."""

    def __init__(self, backbone: nn.Module, neck: nn.Module, head: AnchorHead) -> None:
        super().__init__()
        self.backbone = backbone
        self.neck = neck
        self.head = head

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.head(self.neck(self.backbone(images)))
