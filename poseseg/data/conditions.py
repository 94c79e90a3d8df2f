"""Hard conditions for scoring and training: darkness, and things in front of people."""

import cv2
import numpy as np
import torch

from poseseg.structures import Instances


def darken(image: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """A fifth of the brightness, with sensor noise of 3 grey levels."""
    noisy = image * np.float32(0.2) + 3 * generator.standard_normal(image.shape, np.float32)
    return noisy.round().clip(0, 255).astype(np.uint8)


def paste_occluder(image: np.ndarray, centre: np.ndarray, size: float, generator: np.random.Generator) -> np.ndarray:
    """Cover a spot of the image, in place, with an ellipse or slanted bar of pixels from elsewhere in it.

    Returns the covered pixels (H, W).
    """
    axes = size * generator.uniform(0.5, 1.5, 2)
    shape = cv2.RotatedRect(centre.tolist(), axes.tolist(), generator.uniform(0, 180))
    mask = np.zeros(image.shape[:2], np.uint8)
    if generator.random() < 0.5:
        cv2.ellipse(mask, (shape.center, shape.size, shape.angle), (1,), cv2.FILLED)
    else:
        cv2.fillConvexPoly(mask, np.round(shape.points()).astype(np.int32), (1,))
    shift = (generator.uniform(0.2, 0.8, 2) * mask.shape).astype(int)
    # Upside down and recoloured, so that the patch does not pass for a second limb.
    texture = np.roll(image[::-1], shift.tolist(), (0, 1))[..., generator.permutation(3)]
    np.copyto(image, texture, where=mask[..., None] > 0)
    return mask > 0


def covered(mask: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Which points (..., 2) lie on a mask (H, W)."""
    cells = np.round(points).astype(int)
    inside = np.clip(cells, 0, np.array(mask.shape[::-1]) - 1)
    return mask[inside[..., 1], inside[..., 0]] & (inside == cells).all(-1)


def hide_joints(image: np.ndarray, people: Instances, generator: np.random.Generator) -> tuple[np.ndarray, Instances]:
    """For labels that do not say what is hidden: put rectangles over up to 9 in 14 of each person's joints.

    Returns a new image, and the people with the `visibility` that results.
    """
    points, labelled = (tensor.numpy() for tensor in people.pose())
    image, mask = image.copy(), np.zeros(image.shape[:2], bool)
    for joints, usable, box in zip(points, labelled > 0, people.boxes.numpy(), strict=True):
        count = generator.integers(1, max(1, round(len(joints) * 9 / 14)), endpoint=True)
        for joint in generator.permutation(joints[usable])[:count]:
            half = 1 + max(box[2:] - box[:2]) * generator.uniform(0.03, 0.06, 2)
            (x1, y1), (x2, y2) = (joint - half).clip(0).astype(int), (joint + half + 1).clip(0).astype(int)
            image[y1:y2, x1:x2], mask[y1:y2, x1:x2] = generator.integers(0, 256, 3), True
    return image, people.with_fields(visibility=torch.from_numpy(~covered(mask, points)).float())
