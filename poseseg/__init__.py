"""A PyTorch Lightning model zoo for seeing people.

Names are imported on first use, so that `poseseg.blocks` and `poseseg --help` do not pay for Lightning.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from poseseg.zoo.registry import MODEL_MODULES

if TYPE_CHECKING:
    from poseseg.data import ActionDataModule as ActionDataModule
    from poseseg.data import DetectionDataModule as DetectionDataModule
    from poseseg.data import HandDataModule as HandDataModule
    from poseseg.data import PoseDataModule as PoseDataModule
    from poseseg.models.cornernet_saccade import CornerNetSaccade as CornerNetSaccade
    from poseseg.models.cpn import CPN as CPN
    from poseseg.models.ghrcpn import GHRCPN as GHRCPN
    from poseseg.models.hand_baseline import HandBaseline as HandBaseline
    from poseseg.models.hrnet import HRNetPose as HRNetPose
    from poseseg.models.simple_baseline import SimpleBaseline as SimpleBaseline
    from poseseg.models.stgcn import STGCN as STGCN
    from poseseg.models.yolo_pose import YOLOPose as YOLOPose
    from poseseg.models.yolov5_swin import YOLOv5Swin as YOLOv5Swin
    from poseseg.monitor import BehaviorMonitor as BehaviorMonitor
    from poseseg.structures import Instances as Instances
    from poseseg.structures import Skeleton as Skeleton
    from poseseg.zoo import list_models as list_models
    from poseseg.zoo import load as load

__version__ = "0.2.0"

_HOMES = MODEL_MODULES | {
    "ActionDataModule": "poseseg.data",
    "BehaviorMonitor": "poseseg.monitor",
    "DetectionDataModule": "poseseg.data",
    "HandDataModule": "poseseg.data",
    "Instances": "poseseg.structures",
    "PoseDataModule": "poseseg.data",
    "Skeleton": "poseseg.structures",
    "list_models": "poseseg.zoo",
    "load": "poseseg.zoo",
}
_SUBPACKAGES = ("blocks", "data", "errors", "metrics")
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"poseseg.{name}")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'poseseg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES, "__version__"]
