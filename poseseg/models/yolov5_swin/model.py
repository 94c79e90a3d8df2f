"""YOLOv5s_swin: Guo, Zhu, Tian and Zhu 2025, "Detection and recognition of unsafe behaviors of underground coal miners
based on deep learning".

YOLOv5s, with Swin layers in place of the convolutions inside its deeper backbone blocks.
"""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from torch import nn

from poseseg.blocks import C3, C3ST, ConvSiLU
from poseseg.networks.csp import CSPBackbone, PANet, PyramidPooling
from poseseg.networks.yolo import THREE_LEVEL_ANCHORS, AnchorHead, YOLONetwork
from poseseg.tasks.detection import Detector

# The number that YOLOv5 gives each stage's block, and its depth.
_DEPTHS = {2: 1, 4: 2, 6: 3, 8: 1}


class Preset(NamedTuple):
    stem_width: int
    swin_blocks: tuple[int, ...]


class YOLOv5Swin(Detector):
    """Boxes. `YOLOv5Swin()` is the paper's model, untrained; `from_pretrained()` gives a tiny person detector.

    >>> from poseseg.cli.demo import PHOTO
    >>> len(YOLOv5Swin.from_pretrained().predict(PHOTO))
    1
    """

    anchors = THREE_LEVEL_ANCHORS
    presets: ClassVar[Mapping[str, Preset]] = {
        "paper": Preset(32, (4, 6, 8)),
        "last_block": Preset(32, (8,)),
        "yolov5s": Preset(32, ()),
        "tiny": Preset(24, (8,)),
    }

    def build_network(self) -> YOLONetwork:
        stem_width, swin_blocks = self.presets[self.preset]
        widths = [stem_width << stage for stage in range(5)]
        stages: list[list[nn.Module]] = [
            [C3ST(width) if block in swin_blocks else C3(width, width, depth)]
            for width, (block, depth) in zip(widths[1:], _DEPTHS.items(), strict=True)
        ]
        stages[-1].append(PyramidPooling(widths[-1], 5))
        backbone = CSPBackbone(ConvSiLU(3, stem_width, 6, 2), widths, stages)
        return YOLONetwork(backbone, PANet(backbone.channels), AnchorHead(backbone.channels, len(self.class_names)))
