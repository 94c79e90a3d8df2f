"""The one type at which every reader, writer and DataModule meets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self, overload

import numpy as np
import torch

from poseseg.errors import DataError
from poseseg.media import image_size
from poseseg.structures import Instances, Skeleton

Split = Literal["train", "val", "test"]


@dataclass(frozen=True)
class Sample:
    """One image and its labels.

    Attributes:
        size: The (height, width) that the label file states, if it does.
        image_id: The label file's own id for the image.
        video: What the label file says the image is a frame of.
        model_labelled: A model made the labels, and no person has signed them off.
    """

    image_path: Path
    instances: Instances
    size: tuple[int, int] | None = None
    image_id: int | str | None = None
    video: str | None = None
    split: Split | None = None
    model_labelled: bool = False

    def check_image(self) -> None:
        """Raise unless the image opens and has the size that it was labelled at."""
        try:
            found = image_size(self.image_path)
        except FileNotFoundError as error:
            raise DataError(f"{self.image_path} does not exist. If the images are elsewhere, pass images=.") from error
        if self.size not in (None, found):
            assert self.size is not None
            cause = "its EXIF orientation was ignored in labelling" if self.size == found[::-1] else "it was resized"
            raise DataError(
                f"{self.image_path} is {found[1]}x{found[0]} but was labelled as {self.size[1]}x{self.size[0]}: "
                f"probably {cause}. Use the image that was labelled."
            )


@dataclass(frozen=True, repr=False)
class Annotations(Sequence[Sample]):
    """Samples that share a skeleton and class names. `category_ids` holds COCO's own id for each class name."""

    samples: list[Sample]
    class_names: list[str]
    skeleton: Skeleton | None = None
    category_ids: dict[str, int] = field(default_factory=dict)
    format: str | None = None

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Sample | Self:
        return replace(self, samples=self.samples[index]) if isinstance(index, slice) else self.samples[index]

    def __repr__(self) -> str:
        return f"Annotations({len(self)} images, classes={self.class_names}, skeleton={self.skeleton})"

    def subset(self, split: Split | None) -> Self:
        return replace(self, samples=[sample for sample in self if sample.split == split])

    def as_split(self, split: Split | None) -> Self:
        return replace(self, samples=[replace(sample, split=split) for sample in self])

    def only(self, classes: Sequence[str]) -> Self:
        """The same images, with the objects of these classes alone."""
        if unknown := [name for name in classes if name not in self.class_names]:
            raise DataError(f"The labels have no class {unknown[0]!r}. Choose from {self.class_names}.")
        names = list(dict.fromkeys(classes))
        table = torch.tensor([names.index(name) if name in names else -1 for name in self.class_names])
        samples = []
        for sample in self:
            objects = sample.instances.with_fields(labels=table[sample.instances.class_indices()], class_names=names)
            samples.append(replace(sample, instances=objects[objects.class_indices() >= 0]))
        return replace(self, samples=samples, class_names=names)


def merge(parts: Sequence[Annotations]) -> Annotations:
    """Join label files. Classes and joints are matched by name, and keep the order in which they first appear."""
    if len(parts) == 1:
        return parts[0]
    class_names = list(dict.fromkeys(name for part in parts for name in part.class_names))
    skeleton = None
    for other in filter(None, (part.skeleton for part in parts)):
        skeleton = skeleton or other
        if extra := [
            name for name, index in zip(other.joints, skeleton.find(other.joints), strict=True) if index is None
        ]:
            skeleton = Skeleton([*skeleton.joints, *extra])
    samples = [
        replace(sample, instances=conform(sample.instances, class_names, skeleton)) for part in parts for sample in part
    ]
    return Annotations(samples, class_names, skeleton, {k: v for part in parts for k, v in part.category_ids.items()})


def conform(instances: Instances, class_names: list[str], skeleton: Skeleton | None) -> Instances:
    """The same labels, under class names that include theirs and under another skeleton."""
    if instances.labels is not None and instances.class_names not in (None, class_names):
        positions = {name: i for i, name in enumerate(class_names)}
        table = torch.tensor([positions[name] for name in instances.class_names or ()], dtype=torch.long)
        instances = instances.with_fields(labels=table[instances.labels], class_names=class_names)
    if skeleton is None:
        return instances
    if instances.skeleton is not None:
        return instances.to_skeleton(skeleton)
    nothing = torch.zeros(len(instances), len(skeleton))
    points = torch.zeros(*nothing.shape, 2)
    return instances.with_fields(keypoints=points, keypoint_scores=nothing, visibility=nothing, skeleton=skeleton)


def labelled_instances(
    boxes: np.ndarray,
    class_names: list[str],
    labels: Sequence[int] | None = None,
    skeleton: Skeleton | None = None,
    joints: np.ndarray | None = None,
    knows_hidden: bool = True,
    **extras: np.ndarray | None,
) -> Instances:
    """Ground truth from xyxy boxes (N, 4) and joints (N, K, 3) with COCO's flags: 0 unlabelled, 1 hidden, 2 visible."""
    arrays = {"boxes": np.reshape(boxes, (-1, 4)), "scores": np.ones(len(boxes))} | extras
    if joints is not None:
        labelled = joints[..., 2] > 0
        arrays |= {"keypoints": np.where(labelled[..., None], joints[..., :2], 0), "keypoint_scores": labelled}
        arrays["visibility"] = joints[..., 2] == 2 if knows_hidden else None
    tensors = {
        name: torch.from_numpy(array.astype(bool if name == "ignore" else np.float32))
        for name, array in arrays.items()
        if array is not None
    }
    classes = torch.tensor([0] * len(boxes) if labels is None else labels, dtype=torch.long)
    return Instances(labels=classes, class_names=class_names, skeleton=skeleton, **tensors)  # type: ignore[arg-type]


def coco_flags(people: Instances) -> np.ndarray:
    """Labels' joints (N, K, 3) with COCO's flags. Where nobody said what is hidden, all that are labelled get 1."""
    points, scores = people.pose()
    flags = (scores > 0) * (1 if people.visibility is None else 1 + (people.visibility >= 0.5))
    return torch.cat([points * (flags > 0)[..., None], flags[..., None]], 2).double().numpy()
