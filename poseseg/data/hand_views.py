"""Random training views of hands: the whole frame or a close-up, with hands from elsewhere and other light."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from poseseg.ops import mask_box, transform_points, warp
from poseseg.ops.looks import LOOK_SIZE, Look, size_class

_SHORTEST_TARGET = 16


class View(NamedTuple):
    """An image with N objects.

    Attributes:
        image: uint8 (H, W, 3).
        owners: (H, W), 0 for the background and i + 1 on object i. None if the labels have no masks.
        boxes: (N, 4).
        labels: (N,).
        ignored: (N,) too small, too little of it in sight, or a crowd: its corners are neither right nor wrong.
    """

    image: np.ndarray
    owners: np.ndarray | None
    boxes: np.ndarray
    labels: np.ndarray
    ignored: np.ndarray

    def fitted(self, whole_areas: np.ndarray) -> "View":
        """With boxes round what is in sight, and `ignored` set where that is little."""
        boxes = self.boxes.clip(0, LOOK_SIZE)
        if self.owners is not None:
            boxes = np.reshape([mask_box(self.owners == i + 1) for i in range(len(boxes))], (-1, 4))
        sides = boxes[:, 2:] - boxes[:, :2]
        little = (sides.max(1) < _SHORTEST_TARGET) | (sides.prod(1) <= whole_areas / 2)
        return self._replace(boxes=boxes, ignored=self.ignored | little)

    def areas(self) -> np.ndarray:
        return (self.boxes[:, 2:] - self.boxes[:, :2]).prod(1)


@dataclass
class HandAugmentation:
    """The paper's two views, and what a few videos need on top.

    Args:
        close_up_probability: How often to crop round one hand, at about the size of the model's second look.
        whole_scale: The range of the whole frame's size, where 1 just fits.
        rotation: The largest turn in degrees, for labels with masks.
        flip_probability: How often to mirror. Classes named left and right swap.
        paste_probability: How often to paste in the hands of another view. As often, a patch in the shape of a hand
            that is none goes in, so that a cut edge gives nothing away.
        background_probability: With `backgrounds`: how often the hands go onto one of those photos.
        negative_probability: With `backgrounds`: how often the view is of one of those photos instead.
        skin_probability: How often to darken or lighten all that has the hands' colour, arms and faces too.
        light_and_blur: Vary colour, brightness and sharpness.
    """

    close_up_probability: float = 0.5
    whole_scale: tuple[float, float] = (0.9, 1.6)
    rotation: float = 20.0
    flip_probability: float = 0.5
    paste_probability: float = 0.2
    background_probability: float = 0.2
    negative_probability: float = 0.12
    skin_probability: float = 0.4
    light_and_blur: bool = True

    def look(
        self, photo: View, close_ups: Sequence[int], mirrored_labels: np.ndarray, generator: np.random.Generator
    ) -> View:
        """One of the two views of a whole photo, perhaps turned and mirrored."""
        matrix = np.vstack([self._choose(photo, close_ups, generator).matrix(), [0, 0, 1]])
        degrees = 0 if photo.owners is None else generator.uniform(-1, 1) * self.rotation * generator.integers(2)
        matrix = cv2.getRotationMatrix2D([(LOOK_SIZE - 1) / 2] * 2, degrees, 1) @ matrix
        labels, size = photo.labels, (LOOK_SIZE, LOOK_SIZE)
        if generator.random() < self.flip_probability:
            matrix[0], labels = np.array([0, 0, LOOK_SIZE - 1]) - matrix[0], mirrored_labels[labels]
        corners = transform_points(photo.boxes.reshape(-1, 2, 2) - 0.5, matrix) + 0.5
        owners = None if photo.owners is None else cv2.warpAffine(photo.owners, matrix, size, flags=cv2.INTER_NEAREST)
        view = View(warp(photo.image, matrix, size), owners, np.sort(corners, 1).reshape(-1, 4), labels, photo.ignored)
        return view.fitted(photo.areas() * abs(np.linalg.det(matrix[:, :2])))

    def _choose(self, photo: View, close_ups: Sequence[int], generator: np.random.Generator) -> Look:
        whole, extent = Look.at_all(photo.image.shape), np.array(photo.image.shape[1::-1])
        if generator.random() >= self.close_up_probability:
            zoom = whole.zoom * generator.uniform(*self.whole_scale)
            return Look.at(extent / 2 + generator.uniform(-0.5, 0.5, 2) * (extent - LOOK_SIZE / zoom).clip(0), zoom)
        if not len(photo.boxes):
            return Look.at(extent * generator.uniform(0.3, 0.7, 2), whole.zoom * generator.uniform(1.3, 3))
        low, high = generator.choice(photo.boxes).reshape(2, 2)
        length = max(*(high - low), 1)
        zoom = close_ups[size_class(length)] * generator.uniform(0.5, 1.33) / length
        room = 15 if generator.random() < 0.5 else (LOOK_SIZE - zoom * (high - low)).clip(0) / 2
        return Look.at((low + high) / 2 + generator.uniform(-1, 1, 2) * room / zoom, zoom)

    def mix(
        self, hands: Callable[[], View], scenery: Callable[[], View] | None, first: View, generator: np.random.Generator
    ) -> View:
        """`hands` gives another labelled view, and `scenery` one without hands."""
        if first.owners is None:
            return first
        view = first
        if scenery and (draw := generator.random()) < self.negative_probability + self.background_probability:
            view = scenery() if draw < self.negative_probability else _pasted(first, scenery())
        if generator.random() < self.paste_probability:
            shape, texture = hands().owners, (scenery or hands)()
            assert shape is not None
            decoy = (shape > 0) & (texture.owners == 0) & (view.owners == 0)
            view = view._replace(image=_blended(texture.image, view.image, decoy))
        if generator.random() < self.paste_probability:
            view = _pasted(hands(), view)
        return _retoned(view, generator) if generator.random() < self.skin_probability else view


def _blended(top: np.ndarray, under: np.ndarray, covering: np.ndarray) -> np.ndarray:
    """One image over another where `covering` (H, W) is set, with a soft edge."""
    alpha = cv2.blur(covering.astype(np.float32), (3, 3))
    return cv2.blendLinear(top, under, alpha, 1 - alpha)


def _pasted(top: View, under: View) -> View:
    """The hands of one view over another."""
    assert top.owners is not None
    assert under.owners is not None
    covering = top.owners > 0
    image = _blended(top.image, under.image, covering)
    owners = np.where(covering, top.owners.astype(np.int32) + len(under.boxes), under.owners)
    both = View(image, owners, *(np.concatenate(pair) for pair in zip(under[2:], top[2:], strict=True)))
    return both.fitted(both.areas())


def _retoned(view: View, generator: np.random.Generator) -> View:
    """Changing the hands alone would mark the wrists, which the model must find for itself."""
    if view.owners is None or not view.owners.any():
        return view
    pixels = view.image.astype(np.float32)
    shares = pixels[..., ::2] / (cv2.transform(pixels, np.ones((1, 3)))[..., None] + 10)
    distances = cv2.transform(np.square(shares - np.median(shares[view.owners > 0], 0)), np.ones((1, 2)))
    likeness = cv2.blur(np.exp(-distances / (2 * 0.045**2)), (5, 5))[..., None]
    gain = generator.uniform(0.4, 1.25) ** np.array([1, *np.sort(generator.uniform(1, 1.25, 2))], np.float32)
    return view._replace(image=cv2.convertScaleAbs(pixels * (1 + likeness * (gain - 1))))
