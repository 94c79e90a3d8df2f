"""Random training crops of one person."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poseseg.data.albumentation import PointTransform
from poseseg.data.conditions import covered, paste_occluder
from poseseg.errors import DataError
from poseseg.ops import crop_matrix, enclosing_boxes, transform_points, warp
from poseseg.structures import Skeleton
from poseseg.structures.anatomy import is_lower_body


class Crop(NamedTuple):
    """`image` is uint8 (H, W, 3), `joints` (K, 2) in its pixels, and the flags are (K,).

    `clean` is the image without the changes of light and the occluders.
    """

    image: np.ndarray
    joints: np.ndarray
    labelled: np.ndarray
    visible: np.ndarray
    clean: np.ndarray


@dataclass
class PoseAugmentation:
    """HRNet's augmentation for COCO, with a shifted box, changes of light and pasted occluders added.

    Args:
        scale: Standard deviation, and limit, of the change in size.
        rotation: Standard deviation in degrees; the limit is twice that.
        rotation_probability: How often to rotate.
        any_rotation_probability: How often to rotate by any angle at all, as for people who are lying.
        shift: Largest move of the box, as a share of its size.
        flip_probability: How often to mirror. Needs a skeleton that knows left and right.
        half_body_probability: How often to crop round the upper or the lower joints alone.
        occlusion_probability: How often to paste one to three occluders near joints.
        light_and_blur: Vary colour, brightness and sharpness.
    """

    scale: float = 0.35
    rotation: float = 45.0
    rotation_probability: float = 0.6
    any_rotation_probability: float = 0.0
    shift: float = 0.05
    flip_probability: float = 0.5
    half_body_probability: float = 0.3
    occlusion_probability: float = 0.5
    light_and_blur: bool = True

    def apply(
        self,
        person: Crop,
        box: np.ndarray,
        skeleton: Skeleton,
        size: tuple[int, int],
        transform: PointTransform | None,
        generator: np.random.Generator,
    ) -> Crop:
        """Cut a crop of `size` from a whole image and one person's labels in it."""
        matrix = self._view(self._box(box, person, skeleton, generator), size, generator)
        mirrored = skeleton.flip is not None and generator.random() < self.flip_probability
        if mirrored:
            matrix[0] = np.array([0, 0, size[1] - 1]) - matrix[0]
        image, joints = warp(person.image, matrix, size), transform_points(person.joints, matrix)
        clean = image
        if transform is not None:
            image, moved, mirrored_again = transform(image, joints, generator)
            clean, joints = clean if np.allclose(moved, joints, atol=0.01) else image, moved
            mirrored ^= mirrored_again
        visible = person.visible
        if generator.random() < self.occlusion_probability:
            image = np.array(image)
            spots = (
                joints[person.labelled] if person.labelled.any() else generator.uniform(0.2, 0.8, (3, 2)) * size[::-1]
            )
            for joint in generator.choice(spots, generator.integers(1, 4)):
                extent = max(size) * generator.uniform(0.08, 0.25)
                centre = joint + generator.normal(0, extent / 4, 2)
                visible = visible & ~covered(paste_occluder(image, centre, extent, generator), joints)
        if mirrored and skeleton.flip is None:
            raise DataError("transform mirrors images, but the skeleton has no left and right. Give it flip=.")
        order = list(skeleton.flip) if mirrored and skeleton.flip else slice(None)
        return Crop(image, joints[order].astype(np.float32), person.labelled[order], visible[order], clean)

    def _box(self, box: np.ndarray, person: Crop, skeleton: Skeleton, generator: np.random.Generator) -> np.ndarray:
        if person.labelled.sum() > 8 and generator.random() < self.half_body_probability:
            lower = np.array([is_lower_body(name) for name in skeleton.joints])
            half = person.labelled & (lower == (generator.random() < 0.5))
            if lower.any() and half.sum() >= 3:
                extent = np.diff(enclosing_boxes(person.joints, half, margin=0.1).reshape(2, 2), axis=0)[0]
                centre = person.joints[half].mean(0)
                box = np.concatenate([centre - extent / 2, centre + extent / 2]) if extent.max() > 4 else box
        return box + np.tile((box[2:] - box[:2]) * generator.uniform(-self.shift, self.shift, 2), 2)

    def _view(self, box: np.ndarray, size: tuple[int, int], generator: np.random.Generator) -> np.ndarray:
        scale = 1 + self.scale * np.clip(generator.normal(), -1, 1)
        degrees = self.rotation * np.clip(generator.normal(), -2, 2) * (generator.random() < self.rotation_probability)
        if generator.random() < self.any_rotation_probability:
            degrees = generator.uniform(-180, 180)
        return crop_matrix(box, size, 1 / scale, degrees)
