"""The DataModule of the pose models."""

from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader

from poseseg.data.albumentation import PointTransform
from poseseg.data.augmentation import Crop, PoseAugmentation
from poseseg.data.datasets import PersonCrops, posed
from poseseg.data.detection import DetectionDataModule
from poseseg.data.lighting import relight
from poseseg.data.samples import Sample, conform
from poseseg.errors import DataError, warn
from poseseg.files import sha256
from poseseg.media import find_images
from poseseg.structures import Skeleton

_SURE_PERSON = 0.5


class PoseDataModule(DetectionDataModule):
    """People and their joints. The format and the skeleton are read from the files.

    Args:
        path: A folder, a label file or a data.yaml.
        min_joints: Train a top-down model only on people with at least this many labelled joints.
        max_joints: And at most this many.
        augmentation: How to vary a top-down model's crops. A `transform` replaces its changes of light.
        unlabelled: A folder or pattern of more photos, for a model with a teacher. Its detector finds the people.
    """

    preferred_files = "keypoints"
    skeleton: Skeleton

    def __init__(
        self,
        path: str | Path,
        min_joints: int = 1,
        max_joints: int | None = None,
        augmentation: PoseAugmentation | None = None,
        unlabelled: str | Path | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(path, **kwargs)
        if self.skeleton is None:
            raise DataError(f"{path} labels no keypoints, so it cannot train or score a pose model.")
        self.joint_range = (min_joints, max_joints)
        self.augmentation = augmentation or PoseAugmentation()
        self.unlabelled = [] if unlabelled is None else find_images(unlabelled)

    def train_dataloader(self) -> DataLoader[Any]:
        """Crops in the size and with the joint order of the model that is being trained; or mosaics."""
        model = self.trainer.lightning_module if self.trainer else None
        has_teacher = getattr(model, "lesson", None) is not None
        if self.unlabelled and not has_teacher:
            raise DataError("Only a teacher can make use of unlabelled photos. Build a top-down model with teacher=.")
        if hasattr(model, "image_size"):
            return super().train_dataloader()
        skeleton, size = getattr(model, "skeleton", self.skeleton), getattr(model, "input_size", (256, 192))
        self.checked_skeleton(skeleton, self.augmentation.flip_probability)
        fewest, most = self.joint_range
        # A teacher can pose those who have only a box.
        fewest = 0 if has_teacher and fewest <= 1 else max(1, fewest)
        samples = [*self.train_set, *(self._unlabelled_samples(model) if self.unlabelled else ())]
        people = [(sample, int(row)) for sample in samples for row in posed(sample.instances, fewest, most).nonzero()]
        if not people:
            raise DataError(
                f"{self.path}: no training person has (min_joints, max_joints) = {self.joint_range} joints."
            )
        transform = PointTransform(self.transform) if self.transform else None
        crops = PersonCrops(people, skeleton, size, self.augmentation, transform, self.cache_bytes)
        self.share_with_workers(crops.images, (sample for sample, _ in people))
        return self.training_loader(crops, len(crops))

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        """The default changes of light are made here, on the device."""
        if isinstance(batch, Crop) and self.augmentation.light_and_blur and not self.transform:
            return batch._replace(image=relight(torch.as_tensor(batch.image)))  # type: ignore[arg-type]
        return batch

    def _unlabelled_samples(self, model: Any) -> list[Sample]:
        """The detector's people, in the photos that are no copies of labelled ones."""
        assert self.trainer is not None
        labelled = {sha256(sample.image_path) for sample in (*self.train_set, *self.val_set, *self.test_set)}
        paths = [path for path in self.unlabelled if sha256(path) not in labelled]
        if len(paths) < len(self.unlabelled):
            warn(f"Left out {len(self.unlabelled) - len(paths)} unlabelled photos that are among the labelled ones.")
        samples, sure = [], max(_SURE_PERSON, model.detector.person_threshold)
        if self.trainer.is_global_zero:  # every process must get the very same list
            for path, found in zip(paths, model.detector.predict_each(paths, score_threshold=sure), strict=True):
                samples.append(Sample(path, conform(found.people(), self.class_names, self.skeleton)))
        return self.trainer.strategy.broadcast(samples)
