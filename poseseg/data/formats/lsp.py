"""Leeds Sports Pose and its extension (Johnson and Everingham 2010, 2011): joints.mat beside images/."""

from pathlib import Path

import numpy as np

from poseseg.data.formats.common import images_in_order, numbers, reading
from poseseg.data.formats.matlab import read_mat
from poseseg.data.samples import Annotations, Sample, labelled_instances
from poseseg.errors import DataError
from poseseg.ops import enclosing_boxes
from poseseg.structures import LSP

FILE_NAME = "joints.mat"


def read(file: Path, images: Path | None = None) -> Annotations:
    content, folder = read_mat(file), images or file.with_name("images")
    with reading(file, "the file"):
        paths = images_in_order(folder)
        stored = np.atleast_3d(content["joints"]).astype(float)
        if stored.shape == (len(LSP), 3, len(paths)):  # the extension: 1 is labelled, 0 has no usable position
            joints, knows_hidden = stored.transpose(2, 0, 1), False
        elif stored.shape == (3, len(LSP), len(paths)):  # the original: all are labelled, and 1 is hidden
            joints, knows_hidden = stored.transpose(2, 1, 0), True
            joints[..., 2] = 2 - joints[..., 2]
        else:
            raise DataError(
                f"joints is {stored.shape}, which is not 14 x 3 for each of the {len(paths)} images. "
                "Restore the folder as it was downloaded."
            )
        numbers(joints[joints[..., 2] > 0], "labelled joints", -1)
    boxes = enclosing_boxes(joints[..., :2], joints[..., 2] > 0, margin=0.1)
    samples = [
        Sample(path, labelled_instances(box[None], ["person"], None, LSP, person[None], knows_hidden))
        for path, box, person in zip(paths, boxes, joints, strict=True)
    ]
    return Annotations(samples, ["person"], LSP)
