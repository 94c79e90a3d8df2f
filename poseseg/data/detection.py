"""The DataModule of the detectors, and the mosaics that every one-stage model trains on."""

import math
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from poseseg.codecs.anchors import Targets
from poseseg.data.albumentation import PointTransform
from poseseg.data.datasets import ImageCache, generator_for
from poseseg.data.module import ImageDataModule
from poseseg.data.mosaic import MosaicAugmentation, Scene
from poseseg.data.samples import Sample, conform
from poseseg.errors import DataError
from poseseg.media import image_size
from poseseg.structures import Skeleton

_SMALLEST_CANVAS = 256


class Mosaics(Dataset[Scene]):
    """One canvas for each sample, which shows that sample and perhaps random others."""

    def __init__(
        self,
        samples: Sequence[Sample],
        class_names: list[str],
        skeleton: Skeleton | None,
        image_size: int,
        size_multiple: int,
        augmentation: MosaicAugmentation,
        transform: PointTransform | None,
        cache_bytes: float,
    ) -> None:
        self.samples = samples
        self.labels = [_label_arrays(sample, class_names, skeleton) for sample in samples]
        self.image_size = image_size
        self.flip = [] if skeleton is None else None if skeleton.flip is None else list(skeleton.flip)
        self.augmentation = augmentation
        self.transform = transform
        self.images = ImageCache(
            math.ceil(image_size * max(*augmentation.scale, *augmentation.at_full_size().scale)), cache_bytes
        )
        self.side = math.ceil((augmentation.canvas or self._room_for_objects()) / size_multiple) * size_multiple
        self.full_side = math.ceil(image_size / size_multiple) * size_multiple

    def _room_for_objects(self) -> float:
        """A canvas that holds the median object whole; a smaller one trains faster."""
        lengths = [
            (boxes[:, 2:] - boxes[:, :2]).max(1) / max(sample.size or image_size(sample.image_path))
            for sample, (_, boxes, *_) in zip(self.samples, self.labels, strict=True)
        ]
        length = np.median(np.concatenate(lengths)) * self.image_size * np.mean(self.augmentation.scale)
        return min(self.image_size, max(_SMALLEST_CANVAS, float(length)))

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Scene:
        return self._scene(index, self.augmentation, self.side)

    def __getitems__(self, indices: list[int]) -> list[Scene]:
        """What a DataLoader calls for a batch. A full-size one has about as many pixels as any other."""
        if self.side >= self.full_side or torch.rand(()) >= self.augmentation.full_size_probability:
            return [self[index] for index in indices]
        fewer = max(2, round(len(indices) * (self.side / self.full_side) ** 2))
        return [self._scene(index, self.augmentation.at_full_size(), self.full_side) for index in indices[:fewer]]

    def _scene(self, index: int, augmentation: MosaicAugmentation, side: int) -> Scene:
        generator = generator_for(index)
        photos = map(self._photo, chain([index], (int(generator.integers(len(self))) for _ in count())))
        return augmentation.apply(photos.__next__, side, self.image_size, self.flip, self.transform, generator)

    def _photo(self, index: int) -> Scene:
        (image, scales), (labels, boxes, joints, labelled) = (
            self.images[self.samples[index].image_path],
            self.labels[index],
        )
        return Scene(image, labels, boxes * np.tile(scales, 2), (joints + 0.5) * scales, labelled)


def _label_arrays(sample: Sample, class_names: list[str], skeleton: Skeleton | None) -> tuple[np.ndarray, ...]:
    objects = conform(sample.instances, class_names, skeleton)
    joints, scores = objects.pose() if skeleton else (torch.zeros(len(objects), 0, 2), torch.zeros(len(objects), 0))
    kept = slice(None) if objects.ignore is None else ~objects.ignore.numpy()
    return tuple(field.numpy()[kept] for field in (objects.class_indices(), objects.boxes, joints, scores > 0))


def collate(scenes: list[Scene]) -> tuple[Tensor, Targets]:
    """uint8 images (B, H, W, 3) and all their objects."""
    images, *fields = zip(*scenes, strict=True)
    labels, boxes, joints, labelled = (torch.from_numpy(np.concatenate(field)) for field in fields)
    owners = torch.repeat_interleave(torch.tensor([len(scene.boxes) for scene in scenes]))
    return torch.from_numpy(np.stack(images)), Targets(owners, labels, boxes.float(), joints.float(), labelled)


class DetectionDataModule(ImageDataModule):
    """Boxes of any classes. The format and the class names are read from the files.

    Args:
        path: A folder, a label file or a data.yaml.
        mosaic: How to vary the photos.
    """

    preferred_files = "instances"

    def __init__(self, path: str | Path, mosaic: MosaicAugmentation | None = None, **kwargs: Any) -> None:
        super().__init__(path, **kwargs)
        self.mosaic = mosaic or MosaicAugmentation()

    def train_dataloader(self) -> DataLoader[Any]:
        """Mosaics at the scale, and with the order of classes and joints, of the model that is being trained."""
        model = self.trainer.lightning_module if self.trainer else None
        if hasattr(model, "input_size"):
            raise DataError(f"{type(model).__name__} trains on crops of people. Use PoseDataModule.")
        class_names = self.checked_classes(getattr(model, "class_names", self.class_names))
        skeleton = getattr(model, "skeleton", self.skeleton)
        mosaics = Mosaics(
            self.train_set,
            class_names,
            None if skeleton is None else self.checked_skeleton(skeleton, self.mosaic.flip_probability),
            getattr(model, "image_size", 640),
            getattr(model, "size_multiple", 64),
            self.mosaic,
            PointTransform(self.transform) if self.transform else None,
            self.cache_bytes,
        )
        self.share_with_workers(mosaics.images, self.train_set)
        return self.training_loader(mosaics, len(mosaics), collate_fn=collate)
