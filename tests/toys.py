"""A pose model so small that it exports and compiles in a moment."""

from torch import nn

from poseseg.blocks import ConvNorm
from poseseg.networks.heatmap_heads import DeconvHead, HeatmapNetwork
from poseseg.tasks.top_down import TopDownPose


class _Layers(nn.Sequential):
    def forward(self, x):
        return [super().forward(x)]


class Toy(TopDownPose):
    presets = dict.fromkeys(["toy"])

    def __init__(self, input_size=(32, 32), detector=None, **kwargs):
        super().__init__(input_size=input_size, detector=detector, **kwargs)

    def build_network(self, joints, visibility):
        head = DeconvHead(8, 4, joints, visibility)
        nn.init.normal_(head.heatmaps.weight, std=0.3)
        return HeatmapNetwork(_Layers(ConvNorm(3, 8, 3, 2), ConvNorm(8, 8, 3, 2)), head)
