"""GHRCPN: Luo, Xu and Ye 2021, "Human Pose Estimation of Occlusion Based on Light-Weight High-Resolution Network".

HRNet is made lighter with Ghost convolutions and attentional fusion ("Gaff" blocks), and a cascaded pyramid (CPN) after
it recovers hidden joints.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

from poseseg.models.ghrcpn.ghostnet import GhostNet
from poseseg.networks.heatmap_heads import CascadedPyramidHead, DeconvHead, HeatmapNetwork
from poseseg.networks.hrnet import HRNet, hrnet_pose
from poseseg.tasks.top_down import TopDownPose

_GAFF: dict[str, Any] = {"gaff_necks": True, "gaff_branches": (2, 3)}
_SMALL: dict[str, Any] = {"width": 24, "modules": (1, 3, 2), "depth": 2, "stem_width": 32, "necks": 1, "neck_width": 64}


def _with_pyramid(joints: int, visibility: bool, head: tuple[int, int], **trunk: Any) -> HeatmapNetwork:
    backbone = HRNet(outputs=4, **trunk)
    return HeatmapNetwork(backbone, CascadedPyramidHead(backbone.channels, joints, visibility, *head))


def _ghostnet(joints: int, visibility: bool, aff: bool) -> HeatmapNetwork:
    return HeatmapNetwork(GhostNet(aff), DeconvHead(GhostNet.channels[0], 32, joints, visibility))


class GHRCPN(TopDownPose):
    """Pose under occlusion. `GHRCPN()` is the paper's model, untrained; `from_pretrained()` gives the small preset.

    >>> from poseseg.cli.demo import PHOTO
    >>> model = GHRCPN.from_pretrained()
    >>> model
    GHRCPN(preset='small', 4.7 M parameters; the paper's full model is GHRCPN())
    >>> model.predict(PHOTO).keypoints.shape
    torch.Size([1, 17, 2])
    """

    presets: ClassVar[Mapping[str, Callable[[int, bool], HeatmapNetwork]]] = {
        "paper": partial(_with_pyramid, head=(320, 320), **_GAFF),
        "light_head": partial(_with_pyramid, head=(256, 128), **_GAFF),
        "hrnet_w32": hrnet_pose,
        "hrnet_w48": partial(hrnet_pose, width=48),
        "hrnet_w32_gaff": partial(hrnet_pose, **_GAFF),
        "hrnet_w32_cpn": partial(_with_pyramid, head=(320, 320)),
        "ghostnet": partial(_ghostnet, aff=False),
        "ghostnet_aff": partial(_ghostnet, aff=True),
        "small": partial(_with_pyramid, head=(48, 32), **_GAFF, **_SMALL),
    }

    def build_network(self, joints: int, visibility: bool) -> HeatmapNetwork:
        return self.presets[self.preset](joints, visibility)
