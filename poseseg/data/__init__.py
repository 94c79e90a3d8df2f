"""Label formats, training transforms and DataModules."""

from poseseg.codecs.motion import Motion
from poseseg.data.actions import ActionDataModule, Clip, Clips, MotionAugmentation, read_clips, write_clips
from poseseg.data.augmentation import PoseAugmentation
from poseseg.data.detection import DetectionDataModule
from poseseg.data.formats.coco import coco_results
from poseseg.data.hand_views import HandAugmentation
from poseseg.data.hands import HandDataModule
from poseseg.data.inspection import Inspection, inspect_annotations
from poseseg.data.mosaic import MosaicAugmentation
from poseseg.data.pose import PoseDataModule
from poseseg.data.reading import read_annotations
from poseseg.data.samples import Annotations, Sample
from poseseg.data.writing import write_annotations

__all__ = [
    "ActionDataModule",
    "Annotations",
    "Clip",
    "Clips",
    "DetectionDataModule",
    "HandAugmentation",
    "HandDataModule",
    "Inspection",
    "MosaicAugmentation",
    "Motion",
    "MotionAugmentation",
    "PoseAugmentation",
    "PoseDataModule",
    "Sample",
    "coco_results",
    "inspect_annotations",
    "read_annotations",
    "read_clips",
    "write_annotations",
    "write_clips",
]
