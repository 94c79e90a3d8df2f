"""Which models and which sets of weights exist. Imports nothing heavy."""

from dataclasses import dataclass
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path
from typing import Any

from poseseg.errors import WeightsError
from poseseg.files import PathLike

BUNDLED_FOLDER = Path(__file__).parent / "weights"

MODEL_MODULES = {
    "CPN": "poseseg.models.cpn",
    "CornerNetSaccade": "poseseg.models.cornernet_saccade",
    "GHRCPN": "poseseg.models.ghrcpn",
    "HRNetPose": "poseseg.models.hrnet",
    "HandBaseline": "poseseg.models.hand_baseline",
    "SimpleBaseline": "poseseg.models.simple_baseline",
    "STGCN": "poseseg.models.stgcn",
    "YOLOPose": "poseseg.models.yolo_pose",
    "YOLOv5Swin": "poseseg.models.yolov5_swin",
}
# Classes for weights that another library defines.
ADAPTER_MODULES = dict.fromkeys(["HubDetector", "ViTPose"], "poseseg.models.transformers_hub")


@dataclass(frozen=True)
class ZooEntry:
    """`hub` is a Hub id and a pinned revision; without it, the weights are the bundled folder of the entry's name."""

    model: str
    summary: str
    hub: tuple[str, str] | None = None


# A model's first entry is its default.
WEIGHTS = {
    "ghrcpn_s": ZooEntry("GHRCPN", "17 COCO joints and their visibility; small preset, 4.7 M parameters"),
    "saccade_s": ZooEntry("CornerNetSaccade", "boxes and masks of hands; small preset, 4.1 M parameters"),
    "stgcn_s": ZooEntry("STGCN", "ordinary, walking, running or falling, from poses; small preset, 0.3 M parameters"),
    "yolopose_s": ZooEntry("YOLOPose", "person boxes and 17 COCO joints in one pass; small preset, 4.9 M parameters"),
    "yolov5t_swin": ZooEntry("YOLOv5Swin", "person boxes; tiny preset, 4.5 M parameters"),
}

_defined_classes: dict[str, type] = {}


def register(model_class: type) -> None:
    """Let stored weights name this class. Every model class registers itself when it is defined."""
    _defined_classes[model_class.__name__] = model_class


def model_class(name: str) -> Any:
    """The class of that name, among registered classes only: a stored name never causes another import."""
    if module := (MODEL_MODULES | ADAPTER_MODULES).get(name):
        return getattr(import_module(module), name)
    if name in _defined_classes:
        return _defined_classes[name]
    raise WeightsError(f"Unknown model class {name!r}. Import the code that defines it first, or upgrade poseseg.")


def list_models(pattern: str = "*") -> list[str]:
    """The names that have weights, optionally filtered by a wildcard.

    >>> list_models("ghrcpn*")
    ['ghrcpn_s']
    """
    return [name for name in WEIGHTS if fnmatch(name, pattern)]


def load(source: PathLike, revision: str | None = None, **overrides: Any) -> Any:
    """Open any model, in eval mode, from a zoo name, a Hub id, a weights folder, a checkpoint or an exported file.

    `overrides` replace stored constructor arguments, as in `from_pretrained`.
    """
    from poseseg.zoo.stored import open_stored

    stored = open_stored(source, revision)
    return model_class(stored.model).from_stored(stored, **overrides)
