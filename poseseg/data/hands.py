"""The DataModule of the hand models."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from poseseg.data.albumentation import PointTransform, light_and_blur
from poseseg.data.datasets import ImageCache, generator_for
from poseseg.data.hand_views import HandAugmentation, View
from poseseg.data.module import ImageDataModule
from poseseg.data.samples import Annotations, Sample, conform
from poseseg.errors import DataError, first_few
from poseseg.media import find_images
from poseseg.ops import box_areas
from poseseg.ops.looks import PAPER_CLOSE_UPS
from poseseg.structures.anatomy import mirror_map

_LONGEST_SIDE = 1280


class HandBatch(NamedTuple):
    """uint8 `pixels` (B, H, W, 3) and bool `masks` (B, H, W), if the labels have any.

    Of the N objects in all of them: `images`, `labels` and `ignored` (N,), and `boxes` (N, 4).
    """

    pixels: Tensor
    masks: Tensor | None
    images: Tensor
    labels: Tensor
    boxes: Tensor
    ignored: Tensor


class HandViews(Dataset[View]):
    """One random view for each sample."""

    def __init__(
        self,
        samples: Sequence[Sample],
        class_names: list[str],
        with_masks: bool,
        close_ups: Sequence[int],
        backgrounds: Sequence[Path],
        augmentation: HandAugmentation,
        transform: PointTransform | None,
        cache_bytes: float,
    ) -> None:
        self.samples = samples
        self.class_names = class_names
        self.mirrored_labels = np.array(mirror_map(class_names) or range(len(class_names)))
        self.with_masks = with_masks
        self.close_ups = close_ups
        self.backgrounds = backgrounds
        self.augmentation = augmentation
        self.transform = transform
        self.images = ImageCache(_LONGEST_SIDE, 0.75 * cache_bytes)  # an image's owners take a third of its room
        self.owners: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> View:
        generator = generator_for(index)

        def look(photo: View) -> View:
            return self.augmentation.look(photo, self.close_ups, self.mirrored_labels, generator)

        view = self.augmentation.mix(
            lambda: look(self._photo(int(generator.integers(len(self))))),
            (lambda: look(self._background(generator))) if self.backgrounds else None,
            look(self._photo(index)),
            generator,
        )
        return self._transformed(view, generator)

    def _photo(self, index: int) -> View:
        sample = self.samples[index]
        objects, (image, scales) = conform(sample.instances, self.class_names, None), self.images[sample.image_path]
        owners = self.owners.get(index)
        if self.with_masks and owners is None:
            owners = np.zeros(image.shape[:2], np.min_scalar_type(len(objects)))
            for row in box_areas(objects.boxes).argsort(descending=True).tolist():
                mask = np.asarray(objects[row].masks)[0].view(np.uint8)
                owners[cv2.resize(mask, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0] = row + 1
            if sample.image_path in self.images.kept:
                self.owners[index] = owners
        crowds = np.zeros(len(objects), bool) if objects.ignore is None else objects.ignore.numpy()
        return View(image, owners, objects.boxes.numpy() * np.tile(scales, 2), objects.class_indices().numpy(), crowds)

    def _background(self, generator: np.random.Generator) -> View:
        image, _ = self.images[self.backgrounds[int(generator.integers(len(self.backgrounds)))]]
        return View(image, np.zeros(image.shape[:2], np.uint8), np.zeros((0, 4)), np.zeros(0, int), np.zeros(0, bool))

    def _transformed(self, view: View, generator: np.random.Generator) -> View:
        if self.transform is None:
            return view
        corners = view.boxes[:, [0, 1, 2, 1, 0, 3, 2, 3]].reshape(-1, 2) - 0.5
        image, moved, owners, mirrored = self.transform.with_mask(view.image, corners, view.owners, generator)
        moved = moved.reshape(-1, 4, 2) + 0.5
        labels = self.mirrored_labels[view.labels] if mirrored else view.labels
        view = View(image, owners, np.concatenate([moved.min(1), moved.max(1)], 1), labels, view.ignored)
        return view.fitted(np.zeros(len(labels)))


def collate(views: list[View]) -> HandBatch:
    images = np.repeat(range(len(views)), [len(view.boxes) for view in views])
    boxes, labels, ignored = (np.concatenate(field) for field in list(zip(*views, strict=True))[2:])
    in_sight = (boxes[:, 2:] > boxes[:, :2]).all(1)
    masks = [view.owners > 0 for view in views if view.owners is not None]
    return HandBatch(
        torch.from_numpy(np.stack([view.image for view in views])),
        torch.from_numpy(np.stack(masks)) if masks else None,
        *(torch.from_numpy(field[in_sight]) for field in (images, labels, boxes.astype(np.float32), ignored)),
    )


class HandDataModule(ImageDataModule):
    """Masks from EgoHands, image and mask folders, or COCO, Labelme and YOLO polygons; or boxes, for pre-training.

    Args:
        path: A folder, a label file or a data.yaml.
        split_by: "frame" holds out scattered frames, as the paper does. That flatters: their neighbours train.
        backgrounds: A folder or pattern of photos without hands, to paste hands onto and to learn from as they are.
        augmentation: How to vary the views.
    """

    preferred_files = "instances"

    def __init__(
        self,
        path: str | Path,
        split_by: Literal["video", "frame"] = "video",
        backgrounds: str | Path | None = None,
        augmentation: HandAugmentation | None = None,
        **kwargs: Any,
    ) -> None:
        if split_by not in ("video", "frame"):
            raise ValueError(f"split_by must be 'video' or 'frame', not {split_by!r}.")
        self.split_by = split_by
        super().__init__(path, **kwargs)
        self.backgrounds = [] if backgrounds is None else find_images(backgrounds)
        self.augmentation = augmentation or HandAugmentation()

    def _split(self, found: Annotations, fraction: float, seed: int) -> tuple[Annotations, Annotations]:
        if self.split_by == "frame":
            found = replace(found, samples=[replace(sample, video=str(sample.image_path)) for sample in found])
        return super()._split(found, fraction, seed)

    def train_dataloader(self) -> DataLoader[Any]:
        """Views at the scales, and with the order of classes, of the model that is being trained."""
        model = self.trainer.lightning_module if self.trainer else None
        with_masks = getattr(model, "has_masks", True)
        if with_masks:
            require_masks(self.train_set)
        compose = self.transform or (light_and_blur() if self.augmentation.light_and_blur else None)
        views = HandViews(
            self.train_set,
            self.checked_classes(getattr(model, "class_names", self.class_names)),
            with_masks,
            getattr(model, "close_ups", PAPER_CLOSE_UPS),
            self.backgrounds,
            self.augmentation,
            PointTransform(compose) if compose else None,
            self.cache_bytes,
        )
        return self.training_loader(views, len(views), collate_fn=collate)


def require_masks(samples: Sequence[Sample]) -> None:
    """A hand that has only a box would be learnt, and scored, as background."""

    def lacks_masks(sample: Sample) -> bool:
        objects = sample.instances
        return not all(objects.outlines.shapes) if objects.outlines else len(objects) > 0 and objects.masks is None

    if names := [sample.image_path.name for sample in samples if lacks_masks(sample)]:
        raise DataError(
            f"{len(names)} images have an object with a box but no mask: {first_few(names)}. Outline them, leave their "
            "class out with classes=, or build the model with masks=False."
        )
