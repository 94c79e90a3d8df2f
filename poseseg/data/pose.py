"""The DataModule of the pose models."""

from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader

from poseseg.data.albumentation import PointTransform, light_and_blur
from poseseg.data.augmentation import PoseAugmentation
from poseseg.data.datasets import PersonCrops, posed
from poseseg.data.module import ImageDataModule
from poseseg.errors import DataError, first_few, warn
from poseseg.structures import Skeleton


class PoseDataModule(ImageDataModule):
    """People and their joints. The format and the skeleton are read from the files.

    Args:
        path: A folder or a label file.
        min_joints: Train only on people with at least this many labelled joints.
        max_joints: And at most this many.
        augmentation: How to vary the crops.
        transform: An `albumentations.Compose` in place of the default changes of light. Its flips swap left and right.
    """

    skeleton: Skeleton

    def __init__(
        self,
        path: str | Path,
        min_joints: int = 1,
        max_joints: int | None = None,
        augmentation: PoseAugmentation | None = None,
        transform: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(path, **kwargs)
        if self.skeleton is None:
            raise DataError(f"{path} labels no keypoints, so it cannot train or score a pose model.")
        self.joint_range = (min_joints, max_joints)
        self.augmentation = augmentation or PoseAugmentation()
        self.transform = transform

    def train_dataloader(self) -> DataLoader[Any]:
        """Crops in the size and with the joint order of the model that is being trained."""
        model = self.trainer.lightning_module if self.trainer else None
        skeleton, size = getattr(model, "skeleton", self.skeleton), getattr(model, "input_size", (256, 192))
        matches = zip(self.skeleton.joints, skeleton.find(self.skeleton.joints), strict=True)
        if unknown := [name for name, index in matches if index is None]:
            raise DataError(
                f"{self.path} labels joints that the model lacks: {first_few(unknown)}. "
                "Build the model with skeleton=data.skeleton."
            )
        if skeleton.flip is None and self.augmentation.flip_probability:
            warn(f"Mirroring is off: the names in {skeleton} do not pair left with right. Skeleton(flip=...) can.")

        people = [
            (sample, int(row))
            for sample in self.train_set
            for row in posed(sample.instances, *self.joint_range).nonzero()
        ]
        if not people:
            raise DataError(
                f"{self.path}: no training person has (min_joints, max_joints) = {self.joint_range} joints."
            )
        compose = self.transform or (light_and_blur() if self.augmentation.light_and_blur else None)
        crops = PersonCrops(people, skeleton, size, self.augmentation, PointTransform(compose) if compose else None)
        return self.training_loader(crops, len(crops))
