"""EgoHands (Bambach et al. 2015): a folder for each video, with its frames and polygons.mat."""

from pathlib import Path

import numpy as np

from poseseg.data.formats.common import images_in_order, numbers, reading
from poseseg.data.formats.matlab import read_mat
from poseseg.data.samples import Annotations, Sample, labelled_instances
from poseseg.errors import DataError
from poseseg.media import image_size
from poseseg.structures.outlines import Outlines

FILE_NAME = "polygons.mat"
_HANDS = ("myleft", "myright", "yourleft", "yourright")


def read(file: Path) -> Annotations:
    content = read_mat(file)
    with reading(file, "the file"):
        paths = images_in_order(file.parent)
        frames = content["polygons"].ravel()
        if len(frames) != len(paths):
            raise DataError(
                f"it labels {len(frames)} frames, by their order, but its folder has {len(paths)} images. "
                "Restore the folder as it was downloaded."
            )
    samples = []
    for path, frame in zip(paths, frames, strict=True):
        size = image_size(path)
        with reading(file, f"the entry of {path.name}"):
            # MATLAB has the first pixel's centre at 1, and we at 0.5.
            hands = [numbers(frame[name], name, -1, 2) - 0.5 for name in _HANDS if frame[name].size >= 6]
        hands = [hand.clip(0, size[::-1]) for hand in hands]
        instances = labelled_instances(np.array([[*hand.min(0), *hand.max(0)] for hand in hands]), ["hand"])
        instances.outlines = Outlines([[hand.ravel().tolist()] for hand in hands], size)
        samples.append(Sample(path, instances, size, video=file.parent.name))
    return Annotations(samples, ["hand"])
