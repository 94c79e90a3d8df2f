"""Boxes as x1, y1, x2, y2, and fitting whole images to a network."""

import cv2
import numpy as np
from torch import Tensor

PADDING_GREY = 114


def box_areas(boxes: Tensor) -> Tensor:
    """(..., 4) to (...), in float32 because 400 x 400 overflows half precision."""
    return (boxes[..., 2:].float() - boxes[..., :2].float()).prod(-1)


def enclosing_boxes(points: np.ndarray, used: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """Boxes (..., 4) round the used (..., K) points (..., K, 2), widened on each side by a share of their size."""
    any_used = used.any(-1, keepdims=True)
    low = np.where(any_used, np.where(used[..., None], points, np.inf).min(-2), 0)
    high = np.where(any_used, np.where(used[..., None], points, -np.inf).max(-2), 0)
    return np.concatenate([low - margin * (high - low), high + margin * (high - low)], -1)


def letterbox(image: np.ndarray, long_side: int, multiple: int) -> tuple[np.ndarray, tuple[float, float]]:
    """Resize (H, W, 3) to a long side and pad its right and bottom to a multiple. Also returns the x and y scales."""
    height, width = image.shape[:2]
    scale = long_side / max(height, width)
    new_width, new_height = max(1, round(width * scale)), max(1, round(height * scale))
    if (step := int(1 / scale)) >= 2 and min(height, width) >= step:
        # Averaging whole blocks is OpenCV's fast case, and keeps the bilinear step from skipping pixels.
        height, width = height - height % step, width - width % step
        image = cv2.resize(image[:height, :width], (width // step, height // step), interpolation=cv2.INTER_AREA)
    resized = cv2.resize(image, (new_width, new_height), interpolation=cv2.INTER_LINEAR)
    bottom, right = -new_height % multiple, -new_width % multiple
    padded = cv2.copyMakeBorder(resized, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=[PADDING_GREY] * 3)
    return padded, (new_width / width, new_height / height)
