"""MPII Human Pose, in the JSON lists that HRNet and mmpose use."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from poseseg.data.formats.common import locate_images, numbers, reading, split_in
from poseseg.data.formats.matlab import read_mat
from poseseg.data.samples import Annotations, Sample, labelled_instances
from poseseg.errors import DataError
from poseseg.files import Spellings
from poseseg.ops.affine import BOX_PADDING
from poseseg.structures import MPII

_SCALE_UNIT = 200
_HEAD_SHARE_OF_DIAGONAL = 0.6


def recognises(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    # The COCO results of HRNet and mmpose have a center too.
    return isinstance(first, dict) and "center" in first and "category_id" not in first


def read(file: Path, content: list[dict[str, Any]], images: Path | None = None) -> Annotations:
    boxes, joints = np.zeros((len(content), 4)), np.zeros((len(content), len(MPII), 3))
    people = defaultdict(list)
    for i, record in enumerate(content):
        with reading(file, f"record {i}"):
            people[record["image"].strip()].append(i)
            boxes[i] = _box(numbers(record["center"], "center", 2), float(numbers(record["scale"], "scale")))
            if "joints" in record or "joints_vis" in record:  # the test list has neither
                joints[i, :, :2] = numbers(record["joints"], "joints", len(MPII), 2) - 1
                joints[i, :, 2] = numbers(record["joints_vis"], "joints_vis", len(MPII))
    heads = _head_sizes(file, len(content))
    samples = []
    for path, rows in zip(locate_images(file, list(people), images), people.values(), strict=True):
        sizes = None if heads is None else heads[rows]
        labels = labelled_instances(boxes[rows], ["person"], None, MPII, joints[rows], False, head_sizes=sizes)
        samples.append(Sample(path, labels))
    return Annotations(samples, ["person"], MPII)


def _box(centre: np.ndarray, scale: float) -> np.ndarray:
    """The box whose padded crop is the reference's: a little below the 1-based centre, so as to keep the feet."""
    if centre[0] == -1:
        half = _SCALE_UNIT * scale / BOX_PADDING / 2
    else:
        half, centre = _SCALE_UNIT * scale / 2, centre + np.array([0, 15 * scale])
    return np.concatenate([centre - half, centre + half]) - 1


def _head_sizes(file: Path, people: int) -> np.ndarray | None:
    mat = Spellings().find_file(file.with_name("gt_valid.mat"), file.with_name("mpii_gt_val.mat"))
    if mat is None or split_in(file.stem) != "val":
        return None
    content = read_mat(mat)
    with reading(mat, "the file"):
        corners = np.atleast_3d(content["headboxes_src"]).astype(float)
        if corners.shape != (2, 2, people):
            raise DataError(
                f"headboxes_src is {corners.shape}, but {file.name} lists {people} people. Use its own .mat."
            )
        numbers(corners, "headboxes_src", -1)
    return _HEAD_SHARE_OF_DIAGONAL * np.linalg.norm(corners[1] - corners[0], axis=0)
