"""What every image DataModule does: read, split, check the images, and build loaders."""

import multiprocessing
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import lightning as L
from lightning.pytorch.utilities import rank_zero_info
from torch.utils.data import DataLoader, Dataset

from poseseg.data.datasets import ImageCache, Photos
from poseseg.data.reading import Format, read_annotations
from poseseg.data.samples import Annotations, Sample, merge
from poseseg.data.splitting import hold_out
from poseseg.errors import DataError, first_few, warn
from poseseg.structures import Skeleton, SkeletonLike

_PHOTOS_PER_BATCH = 8


class ImageDataModule(L.LightningDataModule):
    """Labelled images in any supported format.

    Args:
        path: A folder, a label file or a data.yaml.
        val_path: Validation labels, in place of any under `path`.
        images: The folder of the images, if it is not found.
        format: Which to read where a folder holds labels in several.
        skeleton: Names the joints of YOLO rows, and is what Labelme points must be called.
        classes: Keep only these classes, in this order.
        transform: An `albumentations.Compose` for training. Its flips swap left and right.
        batch_size: Per process.
        cache_gb: Keep decoded training photos in up to this much memory.
        num_workers: Loader processes. Default: the spare cores, up to 8, where processes are forked; otherwise 0.
        val_fraction: The share to hold out, by whole videos, when the labels have no validation split.
        seed: Of that split.
    """

    preferred_files: ClassVar[str] = "keypoints"

    def __init__(
        self,
        path: str | Path,
        val_path: str | Path | None = None,
        images: str | Path | None = None,
        format: Format | None = None,
        skeleton: SkeletonLike | None = None,
        classes: list[str] | None = None,
        transform: Any = None,
        batch_size: int = 16,
        cache_gb: float = 2.0,
        num_workers: int | None = None,
        val_fraction: float = 0.2,
        seed: int = 0,
    ) -> None:
        super().__init__()
        check_val_fraction(val_fraction)
        self.path = Path(path)
        self.batch_size = batch_size
        self.num_workers = _spare_cores() if num_workers is None else num_workers
        self.transform = transform
        self.cache_bytes = cache_gb * 1e9 / max(1, self.num_workers)

        found = read_annotations(path, images, format, skeleton, prefer=self.preferred_files)
        if val_path is not None:
            given = read_annotations(val_path, images, format, skeleton, prefer=self.preferred_files)
            others = replace(found, samples=[sample for sample in found if sample.split != "val"])
            found = merge([others, (given.subset("val") or given).as_split("val")])
        if classes is not None:
            found = found.only(classes)
        self.skeleton, self.class_names = found.skeleton, found.class_names
        self.test_set = found.subset("test")
        self.train_set, self.val_set = self._split(found, val_fraction, seed)

    def _split(self, found: Annotations, fraction: float, seed: int) -> tuple[Annotations, Annotations]:
        train, val = [sample for sample in found if sample.split in ("train", None)], found.subset("val").samples
        if not val and train:
            train, val = hold_out(train, fraction, seed)
            rank_zero_info(f"{self.path} has no validation split: holding out {len(val)} of {len(train + val)} images.")
        held = {sample.image_path for sample in val}
        if leaked := [sample.image_path.name for sample in train if sample.image_path in held]:
            warn(f"{len(leaked)} images are in both splits, and are used for validation only: {first_few(leaked)}.")
            train = [sample for sample in train if sample.image_path not in held]
        for part in (train, val):
            if twice := [path.name for path, count in Counter(s.image_path for s in part).items() if count > 1]:
                raise DataError(f"{self.path}: {first_few(twice)} are listed twice. Give the one label file to use.")
        return replace(found, samples=train), replace(found, samples=val if val or train else self.test_set.samples)

    def setup(self, stage: str) -> None:
        """Find missing, unreadable and resized images now, and not an hour into training."""
        parts = {"fit": [self.train_set, self.val_set], "test": [self.test_set]}.get(stage, [self.val_set])
        if not parts[0]:
            needed = {"fit": "training", "test": "test"}.get(stage, "validation")
            raise DataError(f"{self.path} has no {needed} images. A label file's name or folder decides its split.")
        if unchecked := sum(sample.model_labelled for sample in parts[-1]):
            warn(f"{unchecked} of the photos that are scored are model-labelled, so the scores only measure agreement.")
        problems = []
        for sample in (sample for part in parts for sample in part):
            try:
                sample.check_image()
            except DataError as error:
                problems.append(f"\n{error}")
        if problems:
            raise DataError(f"{len(problems)} images of {self.path} cannot be used: {first_few(problems, 3)}")

    def checked_classes(self, class_names: list[str]) -> list[str]:
        """A model's classes, once they are known to include all that are labelled."""
        require_classes(self.path, self.class_names, class_names, remedy="classes")
        if not any(len(sample.instances) for sample in self.train_set):
            raise DataError(f"{self.path}: no training photo has a labelled object.")
        return class_names

    def checked_skeleton(self, skeleton: Skeleton, flip_probability: float) -> Skeleton:
        """A model's skeleton, once it is known to have every joint that is labelled."""
        if self.skeleton is None:
            raise DataError(f"{self.path} labels no keypoints, so it cannot train a pose model.")
        matches = zip(self.skeleton.joints, skeleton.find(self.skeleton.joints), strict=True)
        if unknown := [name for name, index in matches if index is None]:
            raise DataError(
                f"{self.path} labels joints that the model lacks: {first_few(unknown)}. "
                "Build the model with skeleton=data.skeleton."
            )
        if skeleton.flip is None and flip_probability:
            warn(f"Mirroring is off: the names in {skeleton} do not pair left with right. Skeleton(flip=...) can.")
        return skeleton

    def share_with_workers(self, images: ImageCache, samples: Iterable[Sample]) -> None:
        """Forked workers share what is read before they start. Otherwise each has only its part of the memory."""
        if self.num_workers > 1 and _workers_are_forked():
            images.room *= self.num_workers
            images.fill(sample.image_path for sample in samples)

    def training_loader(self, dataset: Dataset[Any], size: int, **options: Any) -> DataLoader[Any]:
        return loader_for_training(self.trainer, dataset, size, self.batch_size, self.num_workers, **options)

    def val_dataloader(self) -> DataLoader[Any]:
        return DataLoader(Photos(self.val_set), _PHOTOS_PER_BATCH, num_workers=self.num_workers, collate_fn=list)

    def test_dataloader(self) -> DataLoader[Any]:
        return DataLoader(Photos(self.test_set), _PHOTOS_PER_BATCH, num_workers=self.num_workers, collate_fn=list)


def check_val_fraction(val_fraction: float) -> None:
    if not 0 <= val_fraction <= 1:
        raise ValueError(f"val_fraction must lie in 0..1, not {val_fraction}.")


def require_classes(path: Path, labelled: list[str], of_model: list[str], remedy: str) -> None:
    """`remedy` is the DataModule's argument that changes which classes are labelled."""
    if unknown := [name for name in labelled if name not in of_model]:
        raise DataError(
            f"{path} labels classes that the model lacks: {first_few(unknown)}. "
            f"Build the model with class_names=data.class_names, or the data with {remedy}=."
        )


def loader_for_training(
    trainer: L.Trainer | None, dataset: Dataset[Any], size: int, batch_size: int, num_workers: int, **options: Any
) -> DataLoader[Any]:
    processes = trainer.world_size if trainer else 1
    # A last batch of one or two would give batch norm, and the step, nothing but noise.
    whole_batches = size >= batch_size * processes
    pinned = trainer is not None and trainer.strategy.root_device.type == "cuda"
    return DataLoader(
        dataset,
        batch_size,
        shuffle=True,
        num_workers=num_workers,
        drop_last=whole_batches,
        pin_memory=pinned,
        persistent_workers=num_workers > 0,
        **options,
    )


def _workers_are_forked() -> bool:
    return (multiprocessing.get_start_method(allow_none=True) or multiprocessing.get_all_start_methods()[0]) == "fork"


def _spare_cores() -> int:
    # A spawned worker imports the main script again, which hangs notebooks and unguarded scripts.
    if not _workers_are_forked():
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(8, max(0, cores - 2))
