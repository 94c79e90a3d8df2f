"""Random training views for one-stage models: parts of several photos on one square canvas."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np

from poseseg.data.albumentation import PointTransform
from poseseg.errors import DataError
from poseseg.ops import warp
from poseseg.ops.boxes import PADDING_GREY


class Scene(NamedTuple):
    """A uint8 `image` (H, W, 3), `labels` (N,), `boxes` (N, 4), `joints` (N, K, 2) and `labelled` (N, K).

    Positions count from the image's corner, for joints too.
    """

    image: np.ndarray
    labels: np.ndarray
    boxes: np.ndarray
    joints: np.ndarray
    labelled: np.ndarray


def _joined(image: np.ndarray, scenes: list[Scene]) -> Scene:
    return Scene(image, *(np.concatenate(field) for field in list(zip(*scenes, strict=True))[1:]))


@dataclass
class MosaicAugmentation:
    """YOLOv5's augmentation, on a canvas that may be smaller than the model's images and aimed at the objects.

    Args:
        canvas: Its side in pixels. Default: room for the median object, from 256 up to the model's `image_size`.
        mosaic_probability: How often four photos meet at a random point; otherwise one fills the canvas.
        focus_probability: How often a photo shows a random object; otherwise the corner that meets the others.
        scale: The range of a photo's long side, as a share of the model's `image_size`.
        mixup_probability: How often to blend two canvases.
        hsv: The largest relative change of hue, saturation and value.
        flip_probability: How often to mirror. With joints, this needs a skeleton that knows left and right.
        upside_down_probability: How often to mirror top and bottom.
        sideways_probability: How often to turn a photo by 90 degrees, as for people who are lying.
        blur_probability: How often to blur.
        full_size_probability: How often a batch has fewer canvases, of the whole `image_size`. Without them, objects
            that are larger than the canvas would never be seen whole.
    """

    canvas: int | None = None
    mosaic_probability: float = 0.5
    focus_probability: float = 0.8
    scale: tuple[float, float] = (0.5, 1.25)
    mixup_probability: float = 0.0
    hsv: tuple[float, float, float] = (0.015, 0.7, 0.4)
    flip_probability: float = 0.5
    upside_down_probability: float = 0.0
    sideways_probability: float = 0.0
    blur_probability: float = 0.0
    full_size_probability: float = 0.25

    def at_full_size(self) -> Self:
        """For those batches: photos at about the size that `predict` gives them, and more often alone."""
        return replace(self, scale=(0.75, 1.25), mosaic_probability=self.mosaic_probability / 2)

    def apply(
        self,
        next_photo: Callable[[], Scene],
        side: int,
        image_size: int,
        flip: list[int] | None,
        transform: PointTransform | None,
        generator: np.random.Generator,
    ) -> Scene:
        """A canvas of `side` pixels. `flip` gives each joint's mirror partner; with None, nothing is mirrored."""
        scene = self._canvas(next_photo, side, image_size, generator)
        if generator.random() < self.mixup_probability:
            other, share = self._canvas(next_photo, side, image_size, generator), generator.beta(8, 8)
            scene = _joined(cv2.addWeighted(scene.image, share, other.image, 1 - share, 0), [scene, other])
        image = _shift_colours(scene.image, 1 + generator.uniform(-1, 1, 3) * self.hsv)
        if generator.random() < self.blur_probability:
            image = cv2.GaussianBlur(image, (0, 0), generator.uniform(0.5, 2))
        scene, mirrored = scene._replace(image=image), False
        for axis, probability in enumerate((self.flip_probability, self.upside_down_probability)):
            if flip is not None and generator.random() < probability:
                matrix = np.eye(2, 3)
                matrix[axis] = np.array([0, 0, side]) - matrix[axis]
                scene, mirrored = _moved(scene, cv2.flip(scene.image, 1 - axis), matrix), not mirrored
        if transform is not None:
            image, points, mirrored_again = transform(scene.image, _points(scene).reshape(-1, 2) - 0.5, generator)
            scene, mirrored = (
                _with_points(scene, image, points.reshape(_points(scene).shape) + 0.5),
                mirrored ^ mirrored_again,
            )
        if not mirrored:
            return scene
        if flip is None:
            raise DataError("transform mirrors images, but the skeleton has no left and right. Give it flip=.")
        return scene._replace(joints=scene.joints[:, flip], labelled=scene.labelled[:, flip])

    def _canvas(
        self, next_photo: Callable[[], Scene], side: int, image_size: int, generator: np.random.Generator
    ) -> Scene:
        x, y = generator.integers(side // 4, side - side // 4, 2).tolist()
        parts = [(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)]
        canvas, scenes = np.empty((side, side, 3), np.uint8), []
        for x1, y1, x2, y2 in parts if generator.random() < self.mosaic_probability else [(0, 0, side, side)]:
            corner = np.array([x2 < side, y2 < side]) if x2 - x1 < side else generator.random(2)
            tile = self._tile(next_photo(), np.array([x2 - x1, y2 - y1]), corner, image_size, generator)
            canvas[y1:y2, x1:x2], offset = tile.image, np.array([x1, y1])
            scenes.append(tile._replace(boxes=tile.boxes + np.tile(offset, 2), joints=tile.joints + offset))
        return _joined(canvas, scenes)

    def _tile(
        self, photo: Scene, room: np.ndarray, corner: np.ndarray, image_size: int, generator: np.random.Generator
    ) -> Scene:
        """A window of `room` (width, height) on a photo. `corner` says, in 0..1, where it lies without a focus."""
        height, width = photo.image.shape[:2]
        linear = np.eye(2) * image_size * generator.uniform(*self.scale) / max(height, width)
        if generator.random() < self.sideways_probability:
            linear = linear @ np.array([[0, 1], [-1, 0]]) * generator.choice([-1, 1])
        diagonal = linear @ [width, height]
        origin, slack = -diagonal.clip(max=0), np.abs(diagonal) - room
        start = corner * slack
        if len(photo.boxes) and generator.random() < self.focus_probability:
            box = generator.choice(photo.boxes)
            centre = linear @ (box[:2] + box[2:]) / 2 + origin
            play = np.maximum(np.abs(room - np.abs(linear @ (box[2:] - box[:2]))), room / 4)
            start = (centre - room / 2 + generator.uniform(-0.5, 0.5, 2) * play).clip(slack.clip(max=0), slack.clip(0))
        matrix = np.column_stack([linear, origin - start])
        between_pixel_centres = np.column_stack([linear, matrix[:, 2] + linear.sum(1) / 2 - 0.5])
        return _moved(photo, warp(photo.image, between_pixel_centres, (room[1], room[0]), PADDING_GREY), matrix)


def _points(scene: Scene) -> np.ndarray:
    """(N, 4 + K, 2): each box's corners, then its joints."""
    return np.concatenate([scene.boxes[:, [[0, 1], [2, 1], [0, 3], [2, 3]]], scene.joints], 1)


def _moved(scene: Scene, image: np.ndarray, matrix: np.ndarray) -> Scene:
    return _with_points(scene, image, _points(scene) @ matrix[:, :2].T + matrix[:, 2])


def _with_points(scene: Scene, image: np.ndarray, points: np.ndarray) -> Scene:
    """Drops the boxes of which too little is left in the image, and unlabels the joints outside it."""
    limit, joints = np.array(image.shape[1::-1]), points[:, 4:]
    low, high = points[:, :4].min(1), points[:, :4].max(1)
    boxes = np.concatenate([low.clip(0, limit), high.clip(0, limit)], 1)
    sides = boxes[:, 2:] - boxes[:, :2]
    kept = (sides.min(1) > 2) & (sides.max(1) < 20 * sides.min(1)) & (sides.prod(1) > 0.1 * (high - low).prod(1))
    labelled = scene.labelled & ((joints >= 0) & (joints <= limit)).all(2)
    return Scene(image, scene.labels[kept], boxes[kept], joints[kept], labelled[kept])


def _shift_colours(image: np.ndarray, gains: np.ndarray) -> np.ndarray:
    table = np.arange(256)[:, None] * gains
    table[:, 0] %= 180
    shifted = cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), table.clip(0, 255).astype(np.uint8)[None])
    return cv2.cvtColor(shifted, cv2.COLOR_HSV2RGB)
