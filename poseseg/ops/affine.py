"""Similarity maps between an image and a crop. Whole coordinates are pixel centres; sizes are (height, width)."""

import math

import cv2
import numpy as np

BOX_PADDING = 1.25


def crop_matrix(box: np.ndarray, size: tuple[int, int], zoom: float = 1.0, degrees: float = 0.0) -> np.ndarray:
    """The (2, 3) map from the image to a crop that holds an xyxy box, padded, at its centre.

    >>> transform_points(np.array([20.0, 40.0]), crop_matrix(np.array([10, 20, 30, 60]), (256, 192))).round(3)
    array([ 95.5, 127.5])
    """
    height, width = size
    x1, y1, x2, y2 = map(float, box)
    scale = zoom / (BOX_PADDING * max((x2 - x1) / width, (y2 - y1) / height, 1e-3))
    cos, sin = scale * math.cos(math.radians(degrees)), scale * math.sin(math.radians(degrees))
    linear = np.array([[cos, sin], [-sin, cos]])
    return np.column_stack([linear, [(width - 1) / 2, (height - 1) / 2] - linear @ [(x1 + x2) / 2, (y1 + y2) / 2]])


def invert(matrix: np.ndarray) -> np.ndarray:
    return cv2.invertAffineTransform(matrix)


def transform_points(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply a (2, 3) map to points (..., 2)."""
    return points @ matrix[:, :2].T + matrix[:, 2]


def warp(image: np.ndarray, matrix: np.ndarray, size: tuple[int, int], fill: int = 0) -> np.ndarray:
    """Resample an (H, W, C) image through a (2, 3) map, with the grey level `fill` outside it."""
    height, width = size
    step = int(1 / (2 * math.hypot(*matrix[0, :2]))) + 1
    if 1 < step <= min(image.shape[:2]):
        # Bilinear sampling skips pixels when it shrinks by more than two, so average blocks of pixels first.
        corners = transform_points(np.array([[0, 0], [width, 0], [0, height], [width, height]]), invert(matrix))
        limit = np.array(image.shape[1::-1])
        start = np.clip(corners.min(0) - 2 * step, 0, limit - step).astype(int)
        blocks = (np.clip(corners.max(0) + 2 * step, start + step, limit).astype(int) - start) // step
        (x1, y1), (x2, y2) = start, start + blocks * step
        image = cv2.resize(image[y1:y2, x1:x2], blocks.tolist(), interpolation=cv2.INTER_AREA)
        matrix = np.column_stack([matrix[:, :2] * step, transform_points(start + (step - 1) / 2, matrix)])
    return cv2.warpAffine(image, matrix, (width, height), flags=cv2.INTER_LINEAR, borderValue=[fill] * 3)
