"""Improved YOLO-Pose: Xu, Yang, Li, Zhang, Zhao and Wu 2023, "Detecting the key points of tractor drivers under complex
environments using improved YOLO-Pose".

One pass gives every person's box and joints. To YOLOv5s6-Pose the paper adds Swin layers, a RepGFPN neck, pyramid
convolutions and coordinate attention.
"""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

from torch import nn

from poseseg.blocks import C3, C3ST, ConvSiLU, PyConv
from poseseg.models.yolo_pose.neck import RepGFPN
from poseseg.networks.csp import CSPBackbone, PANet, PyramidPooling, halving_conv, yolov5_backbone
from poseseg.networks.yolo import AnchorHead, YOLONetwork
from poseseg.tasks.one_stage_pose import OneStagePose


def _s6_backbone(swin: bool, window_size: int) -> CSPBackbone:
    stem = nn.Sequential(nn.PixelUnshuffle(2), ConvSiLU(12, 32, 3))
    last = C3ST(512, heads=16, window_size=window_size) if swin else C3(512, 512, residual=False)
    stages = [[C3(width, width, depth)] for width, depth in ((64, 1), (128, 3), (256, 3), (384, 1))]
    return CSPBackbone(stem, [32, 64, 128, 256, 384, 512], [*stages, [PyramidPooling(512, 3), last]])


def _tiny_backbone(swin: bool, window_size: int) -> CSPBackbone:
    return yolov5_backbone(24, [8] if swin else [], window_size)


class Preset(NamedTuple):
    swin: bool = False
    rep_gfpn: bool = False
    pyramid_levels: int = 0
    coord_attention: bool = False
    head_depth: int = 0
    joint_maps: bool = False
    backbone: Callable[[bool, int], CSPBackbone] = _s6_backbone


class YOLOPose(OneStagePose):
    """Boxes and joints in one pass. `YOLOPose()` is the paper's model, untrained; `from_pretrained()` is small.

    Each switch that is given replaces the preset's.

    Args:
        preset: A name in `presets`. Default: the paper's model.
        swin: Swin layers in the last backbone block (C3ST).
        rep_gfpn: A RepGFPN neck in place of PANet.
        pyramid_levels: Pyramid convolutions of 1 to 4 levels wherever the neck halves a map; 0 for plain ones.
        coord_attention: Coordinate attention before the joints' head.
        head_depth: Depthwise convolutions in that head: 0 in the paper, 6 in YOLO-Pose as released.
        joint_maps: Refine the joints by the votes of the cells round them. Not in the paper.
        window_size: Of the Swin layers.

    >>> YOLOPose()
    YOLOPose(preset='paper', 19.8 M parameters)
    """

    presets: ClassVar[Mapping[str, Preset]] = {
        "paper": Preset(swin=True, rep_gfpn=True, pyramid_levels=4, coord_attention=True),
        "baseline": Preset(),
        "released": Preset(head_depth=6),
        "small": Preset(swin=True, coord_attention=True, head_depth=2, joint_maps=True, backbone=_tiny_backbone),
    }

    def __init__(
        self,
        preset: str | None = None,
        swin: bool | None = None,
        rep_gfpn: bool | None = None,
        pyramid_levels: int | None = None,
        coord_attention: bool | None = None,
        head_depth: int | None = None,
        joint_maps: bool | None = None,
        window_size: int = 8,
        **kwargs: Any,
    ) -> None:
        given = {name: value for name, value in locals().items() if name in Preset._fields and value is not None}
        self._switches, self._window_size = given, window_size  # build_network runs within the next constructor
        super().__init__(preset, **kwargs)
        self.save_hyperparameters(given | {"window_size": window_size})

    def build_network(self) -> YOLONetwork:
        design = self.presets[self.preset]._replace(**self._switches)

        def halve(width: int) -> nn.Module:
            return PyConv(width, width, 2, design.pyramid_levels) if design.pyramid_levels else halving_conv(width)

        backbone = design.backbone(design.swin, self._window_size)
        neck = (RepGFPN if design.rep_gfpn else PANet)(backbone.channels, halve)
        outputs = (len(self.class_names), len(self.skeleton))
        head = AnchorHead(backbone.channels, *outputs, design.coord_attention, design.head_depth, design.joint_maps)
        return YOLONetwork(backbone, neck, head)
