"""Boxes as x1, y1, x2, y2, and fitting whole images to a network."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_iou

PADDING_GREY = 114


def box_areas(boxes: Tensor) -> Tensor:
    """(..., 4) to (...), in float32 because 400 x 400 overflows half precision."""
    return (boxes[..., 2:].float() - boxes[..., :2].float()).prod(-1)


def clip_boxes(boxes: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Keep boxes (..., 4) inside an image of the shape (H, W, ...)."""
    return boxes.clamp(min=0).minimum(torch.tensor(shape[1::-1] * 2))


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


def soft_nms(boxes: Tensor, scores: Tensor, labels: Tensor, least: float, sigma: float = 0.7) -> tuple[Tensor, Tensor]:
    """Gaussian Soft-NMS (Bodla et al. 2017) within each class: the indices that stay above `least`, and their scores.

    >>> soft_nms(torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 1]]), torch.tensor([0.9, 0.8]), torch.zeros(2), least=0.1)
    (tensor([0, 1]), tensor([0.9000, 0.5597]))
    """
    decay = np.exp(-((box_iou(boxes, boxes).nan_to_num() * (labels[:, None] == labels)).numpy() ** 2) / sigma)
    waiting, kept, kept_scores = scores.numpy().copy(), [], []
    while len(waiting) and waiting[best := int(waiting.argmax())] > max(least, 0.001):
        kept.append(best)
        kept_scores.append(float(waiting[best]))
        waiting *= decay[best]
        waiting[best] = 0
    return torch.tensor(kept, dtype=torch.long), torch.tensor(kept_scores)


def mask_box(mask: np.ndarray) -> np.ndarray:
    """The box (4,) round the pixels that are set in a bool mask (H, W); zeros if none is."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return np.array([x, y, x + width, y + height])
