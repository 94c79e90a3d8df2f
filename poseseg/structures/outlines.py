"""Labelled masks in their compact form, which is drawn only when it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pycocotools import mask as coco_masks
from torch import Tensor

from poseseg.errors import DataError
from poseseg.limits import MAX_OUTLINE_PIXELS

# COCO's `segmentation`: polygons as flat lists of x and y, or run lengths. Empty for an object without a mask.
Outline = list[list[float]] | dict[str, Any]


def run_lengths(mask: np.ndarray) -> dict[str, Any]:
    """A mask (H, W) as COCO's compressed RLE."""
    return {"size": list(mask.shape), "counts": coco_masks.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()}


def unpacked_runs(counts: str) -> list[int]:
    """The run lengths in COCO's compressed text, or none if it is no such text.

    A character is 48 plus five bits of a signed number and a sixth that says "more". From the fourth on, a number is
    the difference from the run before last.

    >>> unpacked_runs(run_lengths(np.eye(40))["counts"])[:5]
    [0, 1, 40, 1, 40]
    """
    codes = np.frombuffer(counts.encode(), np.uint8).astype(np.int64) - 48
    if not len(codes) or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        return []
    ends = np.flatnonzero(codes < 32)
    lengths = np.diff(ends, prepend=-1)
    if lengths.max() > 6:
        return []
    starts = ends - lengths + 1
    runs = np.add.reduceat((codes & 31) << 5 * (np.arange(len(codes)) - starts.repeat(lengths)), starts)
    runs -= (codes[ends] >> 4) << 5 * lengths
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs.tolist()


def box_of(outline: Outline) -> np.ndarray:
    """x1, y1, x2, y2 of an outline that is not empty."""
    if isinstance(outline, dict):
        x, y, width, height = coco_masks.toBbox(_compressed(outline))
        return np.array([x, y, x + width, y + height])
    corners = np.concatenate(outline).reshape(-1, 2)
    return np.append(corners.min(0), corners.max(0))


def _compressed(runs: dict[str, Any]) -> dict[str, Any]:
    return runs if isinstance(runs["counts"], str) else coco_masks.frPyObjects(runs, *runs["size"])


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

    def union(self) -> dict[str, Any]:
        """All as one mask, in run lengths."""
        merged = coco_masks.merge([self._encoded(shape) for shape in self.shapes if shape])
        return {"size": list(self.size), "counts": merged["counts"].decode()}

    def _encoded(self, shape: Outline) -> dict[str, Any]:
        if isinstance(shape, dict):
            return _compressed(shape)
        # pycocotools walks along every edge, so a wild corner would take it for ever.
        reach = 4 * max(self.size)
        polygons = [np.clip(polygon, -reach, reach) for polygon in shape]
        if sum(np.abs(polygon - np.roll(polygon, 2)).sum() for polygon in polygons) > MAX_OUTLINE_PIXELS:
            raise DataError(f"An outline is over the limit of {MAX_OUTLINE_PIXELS} pixels in length. Draw it again.")
        return coco_masks.merge(coco_masks.frPyObjects([polygon.tolist() for polygon in polygons], *self.size))
