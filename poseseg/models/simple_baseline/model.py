"""SimpleBaseline: Xiao, Wu and Wei 2018, "Simple Baselines for Human Pose Estimation and Tracking".

An ImageNet backbone, and transposed convolutions that bring its last map back to a quarter of the crop's size.
"""

from collections.abc import Mapping
from typing import ClassVar

from poseseg.networks.heatmap_heads import DeconvHead, HeatmapNetwork
from poseseg.tasks.timm_pose import TimmPose


class SimpleBaseline(TimmPose):
    """Pose on any timm backbone, vision transformers included. Name a weights tag to start from ImageNet.

    >>> SimpleBaseline()
    SimpleBaseline(backbone='resnet50', 34.0 M parameters)
    """

    presets: ClassVar[Mapping[str, str]] = {"resnet50": "resnet50", "resnet18": "resnet18"}

    def build_network(self, joints: int, visibility: bool) -> HeatmapNetwork:
        backbone = self.build_backbone(levels=[-1])
        return HeatmapNetwork(backbone, DeconvHead(backbone.channels[-1], backbone.strides[-1], joints, visibility))
