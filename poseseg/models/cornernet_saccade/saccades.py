"""Where to look next, and how the looks at one photo become its hands."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torchvision.ops import batched_nms

from poseseg.codecs.corners import ATTENTION_LEVELS
from poseseg.ops import clip_boxes, mask_box, soft_nms
from poseseg.ops.looks import Look, size_class
from poseseg.structures import Instances

_ATTENTION_THRESHOLD = 0.3
_SAME_PLACE = 16  # in pixels of a look
_OVERLAP = 0.5
# A mask may reach this share of its box's size beyond it: pixels are surer than corners.
_MARGIN = 0.15
_OUTWARD = np.array([-1, -1, 1, 1])
# A box must bring in this share of its area as pixels that no better box has.
_LEAST_FILL = 0.15
# A separate region smaller than this share of the largest is a sliver of something else.
_LEAST_PART = 0.1


class Sight(NamedTuple):
    """What one look showed.

    Attributes:
        boxes: (N, 4) in the photo, with their `scores` and `labels` (N,).
        attention: The peaks (H, W) on each attention map.
        mask: Logits (H, W) over the look.
    """

    look: Look
    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    attention: list[np.ndarray]
    mask: np.ndarray | None


def next_looks(first: Sight, close_ups: Sequence[int], box_threshold: float, most: int) -> list[Look]:
    """Close-ups of the first look's boxes, and then of its attention's peaks, without those that repeat one."""
    of_boxes, of_attention = [], []
    for low, high in first.boxes[first.scores > box_threshold].reshape(-1, 2, 2):
        length = max(*(high - low), 1)
        of_boxes.append(Look.at((low + high) / 2, close_ups[size_class(length)] / length))
    for level, (peaks, (stride, *_)) in enumerate(zip(first.attention, ATTENTION_LEVELS, strict=True)):
        for row, column in np.argwhere(peaks > _ATTENTION_THRESHOLD):
            x, y = first.look.to_photo((np.array([column, row]) + 0.5) * stride)
            of_attention.append((peaks[row, column], Look(x, y, first.look.zoom * 2**level)))
    kept: list[Look] = []
    for look in of_boxes + [look for _, look in sorted(of_attention, reverse=True)]:
        if len(kept) < most and not any(_repeats(look, other) for other in kept):
            kept.append(look)
    return kept


def _repeats(look: Look, other: Look) -> bool:
    distance = max(abs(look.x - other.x), abs(look.y - other.y))
    return distance * other.zoom <= _SAME_PLACE and 0.8 <= look.zoom / other.zoom <= 1.2


def merge(sights: Sequence[Sight], shape: tuple[int, ...], score_threshold: float) -> Instances:
    """The boxes of all looks at a photo of `shape`, best first, with their masks where the looks have them."""
    boxes, scores, labels = (torch.from_numpy(np.concatenate([s[field] for s in sights])) for field in (1, 2, 3))
    boxes = clip_boxes(boxes.float(), shape)
    kept, scores = soft_nms(boxes, scores * (boxes[:, 2:] > boxes[:, :2]).all(1), labels, score_threshold)
    found = Instances(boxes=boxes[kept], scores=scores, labels=labels[kept])
    found = found[batched_nms(found.boxes, found.scores, found.labels, _OVERLAP)]
    return found if sights[0].mask is None else _with_masks(found, sights, shape)


class _Candidate(NamedTuple):
    """A row of the boxes, and over its `window` (H, W) which `pixels` are of a hand and which are `inside` the box."""

    row: int
    window: np.ndarray
    pixels: np.ndarray
    inside: np.ndarray

    def within(self, photo: np.ndarray) -> np.ndarray:
        return photo[self.window[1] : self.window[3], self.window[0] : self.window[2]]


def _with_masks(found: Instances, sights: Sequence[Sight], shape: tuple[int, ...]) -> Instances:
    """Each pixel goes to one hand: where boxes overlap, to the one in whose box it lies deepest.

    A box whose corners are of two hands is mostly empty. So the fullest boxes choose first, and leave it too little.
    """
    boxes, candidates = found.boxes.numpy(), []
    sides = boxes[:, 2:] - boxes[:, :2]
    windows = (boxes + _MARGIN * np.hstack([-sides, sides])).round().clip(0, shape[1::-1] * 2).astype(int)
    for row in np.flatnonzero((windows[:, 2:] > windows[:, :2]).all(1)).tolist():
        pixels = _logits(sights, windows[row]) > 0
        candidates.append(_Candidate(row, windows[row], pixels, _depth(boxes[row], windows[row]) > 0))
    candidates.sort(
        key=lambda c: -found.scores[c.row] * np.sqrt(np.count_nonzero(c.pixels & c.inside) / sides[c.row].prod())
    )

    owners = np.zeros(shape[:2], np.min_scalar_type(len(found)))
    kept: dict[int, _Candidate] = {}
    for candidate in candidates:
        theirs, row = candidate.within(owners), candidate.row
        count, regions = cv2.connectedComponents(candidate.pixels.view(np.uint8))
        gains = np.bincount(regions[candidate.pixels & candidate.inside & (theirs == 0)], minlength=count)
        if gains.sum() < _LEAST_FILL * sides[row].prod():
            continue
        hand = (gains >= _LEAST_PART * gains.max())[regions]
        for other in kept:
            if (shared := hand & (theirs == other + 1)).any():
                hand &= ~shared | (_depth(boxes[row], candidate.window) > _depth(boxes[other], candidate.window))
        theirs[hand], kept[row] = row + 1, candidate

    rows = [row for row in sorted(kept) if (kept[row].within(owners) == row + 1).any()]
    masks, fitted = np.zeros((len(rows), *shape[:2]), bool), np.zeros((len(rows), 4), np.float32)
    for i, row in enumerate(rows):
        kept[row].within(masks[i])[:] = hand = kept[row].within(owners) == row + 1
        fitted[i] = mask_box(hand) + np.tile(kept[row].window[:2], 2)
    return found[rows].with_fields(boxes=torch.from_numpy(fitted), masks=torch.from_numpy(masks))


def _logits(sights: Sequence[Sight], window: np.ndarray) -> np.ndarray:
    """The mean over the looks that hold the window, in which a closer one counts for more."""
    size = window[2:] - window[:2]
    slack = np.tile(size * _MARGIN, 2)
    total = np.zeros(size[::-1], np.float32)
    for sight in sights:
        if sight.mask is not None and ((sight.look.box - window) * _OUTWARD >= -slack).all():
            total += sight.look.spread(sight.mask * np.float32(sight.look.zoom), window)
    return total


def _depth(box: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Over a window (H, W): 1 at a box's centre, 0 on its edge and negative outside."""
    x, y = (
        np.abs(2 * np.arange(window[i], window[i + 2], dtype=np.float32) + 1 - box[i] - box[i + 2])
        / (box[i + 2] - box[i])
        for i in (0, 1)
    )
    return np.minimum(1 - x, 1 - y[:, None])
