"""YOLOv5s_swin: Guo, Zhu, Tian and Zhu 2025, "Detection and recognition of unsafe behaviors of underground coal miners
based on deep learning".

YOLOv5s, with Swin layers in place of the convolutions inside its deeper backbone blocks.
"""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from poseseg.networks.csp import PANet, yolov5_backbone
from poseseg.networks.yolo import AnchorHead, YOLONetwork
from poseseg.tasks.detection import Detector


class Preset(NamedTuple):
    stem_width: int
    swin_blocks: tuple[int, ...]


class YOLOv5Swin(Detector):
    """Boxes. `YOLOv5Swin()` is the paper's model, untrained; `from_pretrained()` gives a tiny person detector.

    >>> from poseseg.cli.demo import PHOTO
    >>> len(YOLOv5Swin.from_pretrained().predict(PHOTO))
    1
    """

    paper_image_size = 608
    presets: ClassVar[Mapping[str, Preset]] = {
        "paper": Preset(32, (4, 6, 8)),
        "last_block": Preset(32, (8,)),
        "yolov5s": Preset(32, ()),
        "tiny": Preset(24, (8,)),
    }

    def build_network(self) -> YOLONetwork:
        backbone = yolov5_backbone(*self.presets[self.preset])
        return YOLONetwork(backbone, PANet(backbone.channels), AnchorHead(backbone.channels, len(self.class_names)))
