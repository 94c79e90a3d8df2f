"""The people or objects in one image, predicted or labelled."""

import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from poseseg.files import PathLike, replacing, write_json
from poseseg.structures.outlines import Outlines, run_lengths
from poseseg.structures.skeleton import Skeleton

JSON_FORMAT_VERSION = 1

_PER_JOINT = ("keypoints", "keypoint_scores", "visibility")
_PER_INSTANCE = ("boxes", "scores", *_PER_JOINT, "masks", "labels", "track_ids", "areas", "ignore", "head_sizes")


class _Masks:
    """The `masks` field. A data set's masks would not fit in memory, so labels draw theirs from outlines."""

    def __get__(self, instances: "Instances | None", owner: type) -> Tensor | None:
        if instances is None:
            return None
        masks = vars(instances)["masks"]
        return instances.outlines.draw() if masks is None and instances.outlines else masks

    def __set__(self, instances: "Instances", masks: Tensor | None) -> None:
        vars(instances)["masks"] = masks


@dataclass(eq=False, repr=False, kw_only=True)
class Instances:
    """N instances in the pixels of the original, upright image. Fields that do not apply are None.

    Attributes:
        boxes: (N, 4) as x1, y1, x2, y2.
        scores: (N,) confidence of each box; 1 for given boxes and for labels.
        keypoints: (N, K, 2) as x, y. Whole numbers are pixel centres.
        keypoint_scores: (N, K) confidence in each position. In labels: 1 if labelled, otherwise 0.
        visibility: (N, K) probability that a joint is not hidden.
        masks: (N, H, W) bool.
        labels: (N,) indices into `class_names`.
        track_ids: (N,) identities across frames.
        areas: (N,) in labels, the area that scales OKS.
        ignore: (N,) in labels, crowd regions that neither reward nor punish a prediction.
        head_sizes: (N,) in labels, the length that scales PCKh.
        outlines: In labels, the polygons or run lengths from which `masks` are drawn.
        image: (H, W, 3) RGB pixels for `plot`, which otherwise reads `image_path`.
        error: Why the image could not be read, when it was one of many.

    >>> people = Instances(boxes=torch.tensor([[0.0, 0, 4, 8], [5, 5, 9, 9]]), scores=torch.tensor([0.9, 0.2]))
    >>> len(people[people.scores > 0.5])
    1
    """

    boxes: Tensor
    scores: Tensor
    keypoints: Tensor | None = None
    keypoint_scores: Tensor | None = None
    visibility: Tensor | None = None
    masks: _Masks = _Masks()
    labels: Tensor | None = None
    track_ids: Tensor | None = None
    areas: Tensor | None = None
    ignore: Tensor | None = None
    head_sizes: Tensor | None = None
    outlines: Outlines | None = None
    skeleton: Skeleton | None = None
    class_names: Sequence[str] | None = None
    image: np.ndarray | None = None
    image_path: Path | None = None
    error: str | None = None

    def __post_init__(self) -> None:
        if self.boxes.ndim != 2 or self.boxes.shape[1] != 4:
            raise ValueError(f"boxes must have the shape (N, 4), not {tuple(self.boxes.shape)}.")
        count = len(self)
        for name, tensor in self.tensors().items():
            if tensor.shape[0] != count:
                raise ValueError(f"{name} has {len(tensor)} rows, but there are {len(self)} boxes.")
            if name in _PER_JOINT and self.skeleton is not None and tensor.shape[1] != len(self.skeleton):
                raise ValueError(f"{name} has {tensor.shape[1]} joints, but the skeleton has {len(self.skeleton)}.")

    def tensors(self) -> dict[str, Tensor]:
        """The per-instance fields that are set."""
        fields = vars(self)
        return {name: tensor for name in _PER_INSTANCE if (tensor := fields[name]) is not None}

    def with_fields(self, **fields: Any) -> Self:
        """A copy with some fields set anew."""
        return type(self)(**vars(self) | fields)

    def __len__(self) -> int:
        return self.boxes.shape[0]

    def __getitem__(self, index: int | slice | Sequence[int] | Tensor | np.ndarray) -> Self:
        """Select instances. A single index keeps the first axis, with length 1."""
        rows = torch.arange(len(self), device=self.boxes.device)[index].reshape(-1)
        outlines = self.outlines and self.outlines.select(rows.tolist())
        return self.with_fields(outlines=outlines, **{name: tensor[rows] for name, tensor in self.tensors().items()})

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        parts = [f"{name}={tuple(tensor.shape)}" for name, tensor in self.tensors().items()]
        return f"Instances({', '.join([*parts, f'error={self.error!r}'] if self.error else parts)})"

    # Between processes every tensor takes a file descriptor, of which a data set has too many; arrays take none.
    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {name: tensor.numpy(force=True) for name, tensor in self.tensors().items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        vars(self).update({name: torch.from_numpy(state[name]) for name in self.tensors()})

    def class_indices(self) -> Tensor:
        """(N,) `labels`, which are 0 where none were given."""
        return torch.zeros_like(self.scores, dtype=torch.long) if self.labels is None else self.labels

    def identities(self) -> list[int]:
        """`track_ids` as a list."""
        if self.track_ids is None:
            raise ValueError("These instances have no track ids.")
        return self.track_ids.tolist()

    def people(self) -> Self:
        """The bare boxes of the class "person". Where there is no such class, all: they are what a detector is for."""
        names = [name.lower() for name in self.class_names or ()]
        chosen = self[self.class_indices() == names.index("person")] if "person" in names else self
        return type(self)(boxes=chosen.boxes, scores=chosen.scores)

    def pose(self) -> tuple[Tensor, Tensor]:
        """Keypoints (N, K, 2) and their scores (N, K), which are 1 where none were given."""
        if self.keypoints is None:
            raise ValueError("These instances have no keypoints.")
        scores = torch.ones_like(self.keypoints[..., 0]) if self.keypoint_scores is None else self.keypoint_scores
        return self.keypoints, scores

    @property
    def pose_scores(self) -> Tensor:
        """(N,) the box score times the mean of the joint scores above 0.2: the rank of a pose in scoring."""
        _, scores = self.pose()
        confident = scores > 0.2
        return self.scores * (scores * confident).sum(1) / confident.sum(1).clamp(min=1)

    def to_skeleton(self, skeleton: Skeleton) -> Self:
        """Reorder the joints by name. Those that these instances lack get the score 0."""
        if self.skeleton is None:
            raise ValueError("These instances have no skeleton, so their joints have no names to match.")
        if skeleton == self.skeleton:
            return self
        absent = len(self.skeleton)
        columns = [absent if index is None else index for index in self.skeleton.find(skeleton.joints)]
        fields = self.tensors() | {"keypoint_scores": self.pose()[1]}
        moved = {
            name: torch.cat([tensor, torch.zeros_like(tensor[:, :1])], 1)[:, columns]
            for name, tensor in fields.items()
            if name in _PER_JOINT
        }
        return self.with_fields(skeleton=skeleton, **moved)

    def to_dict(self) -> dict[str, Any]:
        """JSON-plain content: the names of joints and classes, and one record per instance."""
        columns = {
            name: (tensor.cpu().double().round(decimals=4) if tensor.is_floating_point() else tensor).tolist()
            for name, tensor in self.tensors().items()
            if name != "masks"
        }
        if (masks := self.masks) is not None:
            columns["masks"] = [run_lengths(mask) for mask in masks.numpy(force=True)]
        header = {
            "format_version": JSON_FORMAT_VERSION,
            "image": None if self.image_path is None else self.image_path.name,
            "error": self.error,
            "joints": None if self.skeleton is None else list(self.skeleton.joints),
            "class_names": None if self.class_names is None else list(self.class_names),
        }
        records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return {key: value for key, value in header.items() if value is not None} | {"instances": records}

    def to_json(self) -> str:
        return json.dumps(self.to_dict())

    def save_json(self, path: PathLike) -> None:
        write_json(path, self.to_dict())

    def save_mask(self, path: PathLike, numbered: bool = False) -> None:
        """All masks as one PNG: 255 on any instance; or if `numbered`, i + 1 on instance i. The background is 0."""
        if self.error or (masks := self.masks) is None:
            raise ValueError(self.error or "These instances have no masks.")
        pixels = np.zeros(masks.shape[1:], np.min_scalar_type(len(self) * numbered))
        for i in reversed(range(len(self))):
            pixels[masks[i].numpy(force=True)] = i + 1 if numbered else 255
        with replacing(path) as temporary:
            Image.fromarray(pixels).save(temporary, "PNG")

    def plot(self, image: Any = None, joint_threshold: float = 0.3) -> Image.Image:
        """Draw on a copy of the image. Hidden joints are hollow; joints scoring under the threshold are left out."""
        from poseseg.drawing import draw_instances

        return Image.fromarray(draw_instances(self, image, joint_threshold))

    def _repr_png_(self) -> bytes | None:
        if self.error or (self.image is None and self.image_path is None):
            return None
        picture, buffer = self.plot(), io.BytesIO()
        picture.thumbnail((1024, 1024))
        picture.save(buffer, "PNG")
        return buffer.getvalue()
