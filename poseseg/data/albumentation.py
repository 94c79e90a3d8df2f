"""albumentations, with what it does not do for poses: repeatable randomness and left and right."""

import os
import warnings
from typing import Any

import numpy as np

from poseseg.errors import DataError


def _albumentations() -> Any:
    os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")  # its import would otherwise contact PyPI
    import albumentations

    return albumentations


def light_and_blur() -> Any:
    """The default transform: colour changes, dim light and blur."""
    A = _albumentations()
    return A.Compose(
        [
            A.ColorJitter(brightness=(0.7, 1.3), contrast=(0.7, 1.3), saturation=(0.6, 1.4), hue=(-0.04, 0.04), p=0.6),
            A.RandomBrightnessContrast(brightness_limit=(0, 0), contrast_limit=(-0.8, -0.4), p=0.1),
            A.OneOf([A.GaussianBlur(sigma_limit=(0.5, 2)), A.MotionBlur(blur_limit=(3, 9))], p=0.15),
        ]
    )


class PointTransform:
    """Applies any `A.Compose` to an image and its points, which all survive, in order."""

    def __init__(self, compose: Any) -> None:
        A = _albumentations()
        points = A.KeypointParams("xy", remove_invisible=False)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Got processor for keypoints")  # changes of light move no point
            self.compose = A.Compose(compose.transforms, keypoint_params=points, p=compose.p)

    def __call__(
        self, image: np.ndarray, points: np.ndarray, generator: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """The new image, its points (N, 2), and whether it is now a mirror image."""
        image, points, _, mirrored = self.with_mask(image, points, None, generator)
        return image, points, mirrored

    def with_mask(
        self, image: np.ndarray, points: np.ndarray, mask: np.ndarray | None, generator: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, bool]:
        """The same, with a map (H, W) of whole numbers that moves as the image does."""
        probes = np.array(image.shape[1::-1]) * np.array([[0.4, 0.4], [0.6, 0.4], [0.4, 0.6]])
        self.compose.set_random_seed(int(generator.integers(2**31)))  # forked workers would all draw the same
        masks = {} if mask is None else {"mask": mask}
        result = self.compose(image=image, keypoints=np.concatenate([points, probes]).astype(np.float32), **masks)
        changed, moved = result["image"], np.asarray(result["keypoints"])
        if changed.shape != image.shape or changed.dtype != np.uint8 or len(moved) != len(points) + 3:
            raise DataError(
                "transform must keep the image's size, its uint8 pixels and the number of points. "
                "Leave out resizing, Normalize, ToTensorV2 and reflecting borders."
            )
        return changed, moved[:-3], result.get("mask"), bool(np.linalg.det(moved[-2:] - moved[-3]) < 0)
