"""torch Datasets over samples: person crops for training, and whole photos for scoring."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import Dataset

from poseseg.data.albumentation import PointTransform
from poseseg.data.augmentation import Crop, PoseAugmentation
from poseseg.data.samples import Sample
from poseseg.media import read_image
from poseseg.ops import letterbox
from poseseg.structures import Instances, Skeleton


def generator_for(index: int) -> np.random.Generator:
    """Drawn from torch's generator, which differs between workers and epochs and repeats under a fixed seed."""
    return np.random.default_rng([int(torch.randint(2**62, ())), index])


def posed(people: Instances, fewest: int = 1, most: int | None = None) -> torch.Tensor:
    """(N,) who is no crowd and has that many labelled joints."""
    counts = (people.pose()[1] > 0).sum(1)
    usable = (counts >= fewest) & (True if most is None else counts <= most)
    return usable if people.ignore is None else usable & ~people.ignore


class ImageCache:
    """Decoded images, shrunk to at most a long side. The first to be read are kept, until the memory is spent."""

    def __init__(self, long_side: float, room_in_bytes: float) -> None:
        self.long_side = long_side
        self.room = room_in_bytes
        self.kept: dict[Path, tuple[np.ndarray, np.ndarray]] = {}

    def __getitem__(self, path: Path) -> tuple[np.ndarray, np.ndarray]:
        """The image (H, W, 3), which must not be changed, and its x and y scales."""
        if path in self.kept:
            return self.kept[path]
        whole = read_image(path)
        image, scales = letterbox(whole, int(min(self.long_side, max(whole.shape[:2]))), 1)
        entry = image, np.array(scales)
        if image.nbytes <= self.room:
            self.kept[path], self.room = entry, self.room - image.nbytes
        return entry

    def fill(self, paths: Iterable[Path]) -> None:
        """Read until an image does not fit, and keep no more after that."""
        for path in paths:
            self[path]
            if path not in self.kept:
                break
        self.room = 0


class PersonCrops(Dataset[Crop]):
    """One augmented crop for each (sample, row) in `people`, with the joints of `skeleton`."""

    def __init__(
        self,
        people: Sequence[tuple[Sample, int]],
        skeleton: Skeleton,
        size: tuple[int, int],
        augmentation: PoseAugmentation,
        transform: PointTransform | None,
        cache_bytes: float,
    ) -> None:
        self.images = ImageCache(math.inf, cache_bytes)
        self.people = people
        self.skeleton = skeleton
        self.size = size
        self.augmentation = augmentation
        self.transform = transform

    def __len__(self) -> int:
        return len(self.people)

    def __getitem__(self, index: int) -> Crop:
        sample, row = self.people[index]
        person = sample.instances[row].to_skeleton(self.skeleton)
        joints, scores = (tensor[0].numpy() for tensor in person.pose())
        # Where the labels do not say, most joints are visible; pasted occluders then supply the hidden ones.
        visible = scores > 0 if person.visibility is None else person.visibility[0].numpy() > 0.5
        image, _ = self.images[sample.image_path]
        whole = Crop(image, joints, scores > 0, visible, image)
        box = person.boxes[0].numpy()
        return self.augmentation.apply(whole, box, self.skeleton, self.size, self.transform, generator_for(index))


class Photo:
    """A decoded image with its labels. Not a dataclass, so that Lightning leaves it on the CPU."""

    def __init__(self, index: int, image: np.ndarray, target: Instances) -> None:
        self.index = index
        self.image = image
        self.target = target


class Photos(Dataset[Photo]):
    def __init__(self, samples: Sequence[Sample]) -> None:
        self.samples = samples

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Photo:
        sample = self.samples[index]
        return Photo(index, read_image(sample.image_path), sample.instances)
