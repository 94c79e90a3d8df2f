"""Label formats, training transforms and DataModules."""

from poseseg.data.augmentation import PoseAugmentation
from poseseg.data.detection import DetectionDataModule
from poseseg.data.formats.coco import coco_results
from poseseg.data.inspection import Inspection, inspect_annotations
from poseseg.data.mosaic import MosaicAugmentation
from poseseg.data.pose import PoseDataModule
from poseseg.data.reading import read_annotations
from poseseg.data.samples import Annotations, Sample
from poseseg.data.writing import write_annotations

__all__ = [
    "Annotations",
    "DetectionDataModule",
    "Inspection",
    "MosaicAugmentation",
    "PoseAugmentation",
    "PoseDataModule",
    "Sample",
    "coco_results",
    "inspect_annotations",
    "read_annotations",
    "write_annotations",
]
