"""CPN: Chen et al. 2018, "Cascaded Pyramid Network for Multi-Person Pose Estimation".

A feature pyramid (GlobalNet) places the easy joints, and a second stage (RefineNet) is trained on the hard ones.
"""

from collections.abc import Mapping
from typing import ClassVar

from poseseg.networks.heatmap_heads import CascadedPyramidHead, HeatmapNetwork
from poseseg.tasks.timm_pose import TimmPose


class CPN(TimmPose):
    """The cascaded pyramid on the last four stages of a timm backbone.

    >>> CPN()
    CPN(backbone='resnet50', 27.4 M parameters)
    """

    presets: ClassVar[Mapping[str, str]] = {"resnet50": "resnet50", "resnet18": "resnet18"}

    def build_network(self, joints: int, visibility: bool) -> HeatmapNetwork:
        backbone = self.build_backbone(levels=[-4, -3, -2, -1])
        return HeatmapNetwork(backbone, CascadedPyramidHead(backbone.channels, joints, visibility))
