"""Label formats, training transforms and DataModules."""

from poseseg.data.augmentation import PoseAugmentation
from poseseg.data.formats.coco import coco_results
from poseseg.data.pose import PoseDataModule
from poseseg.data.reading import read_annotations
from poseseg.data.samples import Annotations, Sample

__all__ = ["Annotations", "PoseAugmentation", "PoseDataModule", "Sample", "coco_results", "read_annotations"]
