"""Labelled masks in their compact form, which is drawn only when it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pycocotools import mask as coco_masks
from torch import Tensor

# COCO's `segmentation`: polygons as flat lists of x and y, or run lengths. Empty for an object without a mask.
Outline = list[list[float]] | dict[str, Any]


def run_lengths(mask: np.ndarray) -> dict[str, Any]:
    """A mask (H, W) as COCO's compressed RLE."""
    return {"size": list(mask.shape), "counts": coco_masks.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()}


@dataclass(frozen=True)
class Outlines:
    """One outline for each object in an image of `size` (height, width)."""

    shapes: Sequence[Outline]
    size: tuple[int, int]

    def select(self, rows: Sequence[int]) -> "Outlines":
        return Outlines([self.shapes[row] for row in rows], self.size)

    def draw(self) -> Tensor:
        """(N, H, W) bool."""
        masks = np.zeros((len(self.shapes), *self.size), bool)
        for mask, shape in zip(masks, self.shapes, strict=True):
            if shape:
                mask[:] = coco_masks.decode(self._encoded(shape))
        return torch.from_numpy(masks)

    def _encoded(self, shape: Outline) -> dict[str, Any]:
        if isinstance(shape, dict):
            return shape if isinstance(shape["counts"], str) else coco_masks.frPyObjects(shape, *self.size)
        # pycocotools walks along every edge, so a wild corner would take it for ever.
        reach = 4 * max(self.size)
        polygons = [np.clip(polygon, -reach, reach).tolist() for polygon in shape]
        return coco_masks.merge(coco_masks.frPyObjects(polygons, *self.size))
