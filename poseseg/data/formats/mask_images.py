"""A folder of masks beside a folder of photos, paired by name."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from poseseg.data.formats.common import Options
from poseseg.data.formats.pages import named
from poseseg.data.samples import Annotations, Sample, labelled_instances
from poseseg.errors import DataError, first_few, warn
from poseseg.files import name_key
from poseseg.media import IMAGE_SUFFIXES, files_under, image_size
from poseseg.media.images import read_mask
from poseseg.structures.outlines import Outlines, run_lengths

_MASK_FOLDER = re.compile(r"masks?", re.IGNORECASE)
_MASK_SUFFIX = re.compile(r"[_.-]mask$", re.IGNORECASE)
MOST_REGIONS = 500


def mask_folder(file: Path, root: Path) -> Path | None:
    """The folder named masks/ that an image lies in, at or under `root`."""
    return next((f for f in file.parents if _MASK_FOLDER.fullmatch(f.name) and f.is_relative_to(root)), None)


def read(masks: list[Path], root: Path, options: Options) -> Annotations:
    by_folder = defaultdict(list)
    for mask in masks:
        by_folder[mask_folder(mask, root) or root].append(mask)
    samples: dict[Path, Sample] = {}
    for folder, files in by_folder.items():
        photos = _photos_by_name(folder, options.images)
        for file in files:
            try:
                found = named(photos.get(_key(file, folder, stem := _MASK_SUFFIX.sub("", file.stem)), []), stem)
                if len(found) != 1 or found[0] in samples:
                    raise DataError(
                        f"{file} must be the only mask of one photo of its name, but matches "
                        f"{first_few(found) or 'none'}. Put the photos in images/ beside masks/, or pass images=."
                    )
                samples[found[0]] = _sample(found[0], file)
            except DataError as error:
                if not options.skip_bad:
                    raise
                warn(str(error))
        if left_out := [path.name for paths in photos.values() for path in paths if path not in samples]:
            warn(f"Left out {len(left_out)} images without a mask: {first_few(left_out)}.")
    return Annotations(list(samples.values()), ["hand"])


def _photos_by_name(masks: Path, given: Path | None) -> dict[str, list[Path]]:
    siblings = (folder for folder in masks.parent.iterdir() if re.fullmatch(r"images?|imgs?", folder.name.lower()))
    folder = given or next(siblings, masks.parent)
    photos = defaultdict(list)
    for photo in files_under(folder):
        if photo.suffix.lower() in IMAGE_SUFFIXES and not photo.is_relative_to(masks):
            photos[_key(photo, folder, photo.stem)].append(photo)
    return photos


def _key(file: Path, top: Path, stem: str) -> str:
    return name_key(str(file.parent.relative_to(top) / stem))


def _sample(photo: Path, file: Path) -> Sample:
    values, size = read_mask(file), image_size(photo)
    if values.shape != size:
        raise DataError(
            f"{file} is {values.shape[1]}x{values.shape[0]}, but {photo.name} is {size[1]}x{size[0]}. "
            "Save the mask at its photo's size, and upright."
        )
    boxes: list[list[int]] = []
    shapes = []
    for box, region in _regions(values):
        if len(boxes) == MOST_REGIONS:
            raise DataError(f"{file} has over {MOST_REGIONS} separate regions, and so is no mask. Is it a photo?")
        boxes.append(box)
        shapes.append(run_lengths(region))
    instances = labelled_instances(np.array(boxes), ["hand"])
    instances.outlines = Outlines(shapes, size)
    return Sample(photo, instances, size)


def _regions(values: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
    """The box and the pixels of each connected region of one value."""
    for value in np.unique(values[values > 0]):
        _, regions, stats, _ = cv2.connectedComponentsWithStats((values == value).view(np.uint8))
        for region, (x, y, width, height, _) in enumerate(stats[1:].tolist(), 1):
            yield [x, y, x + width, y + height], regions == region
