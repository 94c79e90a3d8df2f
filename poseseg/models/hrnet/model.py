"""HRNet: Sun, Xiao, Liu and Wang 2019, "Deep High-Resolution Representation Learning for Human Pose Estimation".

Branches at four resolutions run side by side and keep exchanging features, so the finest never loses its detail.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from poseseg.errors import WeightsError
from poseseg.files import PathLike
from poseseg.networks.heatmap_heads import HeatmapNetwork
from poseseg.networks.hrnet import hrnet_pose
from poseseg.structures import Skeleton, SkeletonLike
from poseseg.tasks.top_down import TopDownPose
from poseseg.zoo.foreign import read_foreign
from poseseg.zoo.hrnet_names import translate_hrnet
from poseseg.zoo.stored import Stored


class HRNetPose(TopDownPose):
    """HRNet with a 1x1 head. It has no default weights, but opens the official and mmpose checkpoints.

    >>> HRNetPose()
    HRNetPose(preset='w32', 28.5 M parameters)
    """

    presets: ClassVar[Mapping[str, dict[str, Any]]] = {
        "w32": {"width": 32},
        "w48": {"width": 48},
        "w16_shallow": {"width": 16, "modules": (1, 1, 1), "depth": 2, "necks": 1},
    }

    def build_network(self, joints: int, visibility: bool) -> HeatmapNetwork:
        return hrnet_pose(joints, visibility, **self.presets[self.preset])

    @classmethod
    def import_checkpoint(
        cls, path: PathLike, skeleton: SkeletonLike = "coco", input_size: Sequence[int] | None = None, **kwargs: Any
    ) -> Self:
        """Open a W32 or W48 pose checkpoint of the official code or of mmpose, without running its pickled code.

        Args:
            skeleton: The joints that it was trained on.
            input_size: The (height, width) that it was trained at. Default: as in its file name, such as "256x192".
        """
        file = Path(path).expanduser()
        foreign, config = read_foreign(file)
        if re.search(r"UDPHeatmap|use_udp\W+True|AssociativeEmbedding", config) or "udp" in file.stem.lower():
            raise WeightsError(f"{file} was trained with UDP or bottom-up targets. Use a top-down MSRA checkpoint.")
        state, joints = translate_hrnet(foreign), Skeleton.of(skeleton)
        if "head.heatmaps.weight" not in state:
            raise WeightsError(f"{file} has no final_layer, so it is no HRNet pose checkpoint.")
        count, width = state["head.heatmaps.weight"].shape[:2]
        if count != len(joints) or f"w{width}" not in cls.presets:
            raise WeightsError(f"{file} has {count} joints and width {width}. Pass its skeleton=; W32 and W48 open.")
        if input_size is None:
            if not (named := re.search(r"(\d{3})x(\d{3})", file.stem)):
                raise WeightsError(f"The name of {file} does not give its crop size. Pass input_size=(height, width).")
            input_size = (int(named[1]), int(named[2]))
        arguments = {"preset": f"w{width}", "skeleton": joints, "input_size": input_size}
        card = "Imported from an HRNet checkpoint; the terms of its publisher apply.\n"
        stored = Stored(
            cls.__name__, arguments | {"geometry": "reference", "visibility": False}, state, card, file.name
        )
        return cls.from_stored(stored, **kwargs)
