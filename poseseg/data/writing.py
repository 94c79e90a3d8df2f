"""From `Annotations` to a folder of images and label files."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Literal

from poseseg.data.formats import coco, labelme, yolo
from poseseg.data.samples import Annotations
from poseseg.files import PathLike, distinct_names, new_folder

WRITERS = {"coco": coco.write, "labelme": labelme.write, "yolo": yolo.write}


def write_annotations(annotations: Annotations, folder: PathLike, format: Literal["coco", "labelme", "yolo"]) -> None:
    """Write a whole data set, with copies of its images in images/SPLIT/, to a folder that is new or empty."""
    if format not in WRITERS:
        raise ValueError(f"format must be one of {list(WRITERS)}, not {format!r}.")
    with new_folder(folder) as staging:
        samples = []
        for split in dict.fromkeys(sample.split for sample in annotations):
            part = annotations.subset(split)
            for sample, name in zip(part, distinct_names([sample.image_path for sample in part]), strict=True):
                sample.check_image()
                copy = Path(staging, "images", split or "all", f"{name}{sample.image_path.suffix}")
                copy.parent.mkdir(parents=True, exist_ok=True)
                samples.append(replace(sample, image_path=Path(shutil.copyfile(sample.image_path, copy))))
        WRITERS[format](replace(annotations, samples=samples), staging)
