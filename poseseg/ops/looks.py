"""A look is a square of a photo, resized for a network. Positions are counted from the corner of either."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from poseseg.ops.affine import invert, warp

LOOK_SIZE = 256
# The long side that a close-up gives an object of each `size_class`.
PAPER_CLOSE_UPS = (192, 64, 24)


class Look(NamedTuple):
    """Its centre in the photo, and by how much it enlarges the photo.

    >>> Look.at_all((720, 1280)).to_photo(np.array([0, 56, 256, 200]))
    array([   0.,    0., 1280.,  720.])
    """

    x: float
    y: float
    zoom: float

    @classmethod
    def at_all(cls, shape: tuple[int, ...]) -> Self:
        return cls(shape[1] / 2, shape[0] / 2, LOOK_SIZE / max(shape[:2]))

    @classmethod
    def at(cls, centre: np.ndarray, zoom: float) -> Self:
        return cls(centre[0], centre[1], zoom)

    @property
    def box(self) -> np.ndarray:
        half = LOOK_SIZE / 2 / self.zoom
        return np.array([self.x - half, self.y - half, self.x + half, self.y + half])

    def to_photo(self, points: np.ndarray) -> np.ndarray:
        """Points (..., 2) or boxes (..., 4)."""
        return (points - LOOK_SIZE / 2) / self.zoom + [self.x, self.y] * (points.shape[-1] // 2)

    def cuts(self, shape: tuple[int, ...]) -> np.ndarray:
        """(4,) whether the photo goes on beyond the left, top, right and bottom."""
        return np.concatenate([self.box[:2] > 1, self.box[2:] < np.array(shape[1::-1]) - 1])

    def matrix(self, size: int = LOOK_SIZE) -> np.ndarray:
        """The (2, 3) map between pixel centres, from the photo to a map of this look with `size` cells a side."""
        zoom = self.zoom * size / LOOK_SIZE
        left, top = ((0.5 - centre) * zoom + (size - 1) / 2 for centre in (self.x, self.y))
        return np.array([[zoom, 0, left], [0, zoom, top]])

    def pixels(self, image: np.ndarray) -> np.ndarray:
        """(256, 256, 3), black beyond the photo."""
        return warp(image, self.matrix(), (LOOK_SIZE, LOOK_SIZE))

    def spread(self, values: np.ndarray, window: np.ndarray) -> np.ndarray:
        """A square map of this look, resized bilinearly to a `window` of the photo: x1, y1, x2, y2 in whole pixels."""
        matrix = invert(self.matrix(len(values)))
        matrix[:, 2] -= window[:2]
        return cv2.warpAffine(values, matrix, (window[2:] - window[:2]).tolist(), borderMode=cv2.BORDER_REPLICATE)


def size_class(long_side: float) -> int:
    """0 for a large object, 1 for a medium one and 2 for a small one, by its long side in pixels."""
    return int(long_side <= 96) + int(long_side <= 32)
