"""Boxes as pairs of corners on heat maps, and their centres on attention maps (Law et al. 2019, "CornerNet-Lite").

Positions are in input pixels, counted from the image's corner.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

STRIDE = 4
# The attention maps of large, medium and small objects: each one's stride, and the long sides that it marks.
ATTENTION_LEVELS = ((16, 96, torch.inf), (8, 32, 96), (4, 0, 32))
_CANDIDATES = 12


class CornerMaps(NamedTuple):
    """One stack's logits. The second axis of the first three is the corner: top-left, then bottom-right.

    Attributes:
        heat: (B, 2, classes, H/4, W/4).
        embeddings: (B, 2, 1, H/4, W/4), alike for the corners of one object.
        offsets: (B, 2, 2, H/4, W/4), x and y within the cell.
        attention: (B, 1, H/stride, W/stride) for each of `ATTENTION_LEVELS`.
    """

    heat: Tensor
    embeddings: Tensor
    offsets: Tensor
    attention: list[Tensor]


class CornerTargets(NamedTuple):
    """`heat`, `attention` and the flags `counted` are shaped as the maps are.

    For the N objects that are not ignored, `images` is (N,), and `cells` and `offsets` are (N, corner, xy).
    """

    heat: Tensor
    counted: Tensor
    attention: list[Tensor]
    images: Tensor
    cells: Tensor
    offsets: Tensor


def gaussian_radius(width: Tensor, height: Tensor, iou: float = 0.5) -> Tensor:
    """How far both corners may be off, in any of three ways, before the box overlaps the truth by less than `iou`.

    >>> gaussian_radius(torch.tensor([10, 24, 48]), torch.tensor([10, 48, 48]))
    tensor([1.4645, 4.5836, 7.0294])
    """
    both, area = width + height, width * height
    shifted = (both - (both**2 - 4 * area * (1 - iou) / (1 + iou)).sqrt()) / 2
    shrunk = (both - (both**2 - 4 * area * (1 - iou)).sqrt()) / 4
    grown = (((iou * both) ** 2 + 4 * iou * (1 - iou) * area).sqrt() - iou * both) / (4 * iou)
    return shifted.minimum(shrunk).minimum(grown)


def encode(images: Tensor, labels: Tensor, boxes: Tensor, ignored: Tensor, shape: torch.Size) -> CornerTargets:
    """Targets for heat maps of `shape`, from each object's image, class and flag (N,) and its box (N, 4)."""
    batch, _, classes, height, width = shape
    corners = boxes.float().view(-1, 2, 2) / STRIDE
    cells = corners.floor().long().clamp(min=0).minimum(images.new_tensor([width - 1, height - 1]))
    sides = (corners[:, 1] - corners[:, 0]).ceil()
    radius = gaussian_radius(sides[:, 0], sides[:, 1]).floor()[:, None, None]

    def bell(axis: int, length: int) -> Tensor:
        distance = torch.arange(length, device=boxes.device) - cells[..., axis, None]
        return torch.exp(-((6 * distance / (2 * radius + 1)) ** 2) / 2) * (distance.abs() <= radius)

    patches = bell(1, height)[..., :, None] * bell(0, width)[..., None, :]

    def drawn(chosen: Tensor) -> Tensor:
        planes = (images * classes + labels)[chosen].view(-1, 1, 1, 1).expand_as(patches[chosen])
        maps = patches.new_zeros(batch * classes, 2, height, width).scatter_reduce(0, planes, patches[chosen], "amax")
        return maps.unflatten(0, (batch, classes)).transpose(1, 2)

    heat, kept = drawn(~ignored), ~ignored
    attention = _encode_attention(images, boxes, batch, height * STRIDE, width * STRIDE)
    counted = (drawn(ignored) == 0) | (heat == 1)
    return CornerTargets(heat, counted, attention, images[kept], cells[kept], (corners - cells)[kept])


def _encode_attention(images: Tensor, boxes: Tensor, batch: int, height: int, width: int) -> list[Tensor]:
    centres, lengths = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).amax(1)
    maps = []
    for stride, least, most in ATTENTION_LEVELS:
        chosen = (lengths >= least) & (lengths <= most)
        x, y = (centres[chosen] / stride).long().unbind(1)
        maps.append(level := torch.zeros(batch, 1, height // stride, width // stride, device=boxes.device))
        level[images[chosen], 0, y.clamp(max=level.shape[2] - 1), x.clamp(max=level.shape[3] - 1)] = 1
    return maps


def peaks(logits: Tensor) -> Tensor:
    """Probabilities (B, C, H, W) where a cell is the highest of its 3x3 neighbourhood, and 0 elsewhere."""
    logits = logits.float()
    return logits.sigmoid() * (logits == F.max_pool2d(logits, 3, 1, 1))


def decode(maps: CornerMaps, cut: Tensor, embedding_gap: float = 0.3) -> tuple[Tensor, Tensor, Tensor]:
    """The best 12 pairs of corners: boxes (B, 12, 4), scores (B, 12), which are 0 for no pair, and labels (B, 12).

    Args:
        cut: (B, 4) whether the photo goes on beyond the left, top, right and bottom. A corner on such an edge is of an
            object that is not seen whole.
    """
    height, width = maps.heat.shape[-2:]
    scores, best = peaks(maps.heat.flatten(1, 2)).view(*maps.heat.shape[:2], -1).topk(_CANDIDATES)
    labels, places = best // (height * width), best % (height * width)
    cells = torch.stack([places % width, places // width], 2)
    points = STRIDE * (cells + maps.offsets.float().flatten(3).gather(3, places[:, :, None].expand_as(cells)))
    embeddings = maps.embeddings.float().flatten(2).gather(2, places)
    edges = cells.new_tensor([[0, 0], [width - 1, height - 1]])[..., None]
    whole = ~((cells == edges) & cut.view(-1, 2, 2, 1)).any(2) & (scores > 0)

    def pairs(values: Tensor) -> list[Tensor]:
        return torch.broadcast_tensors(values[:, 0, ..., :, None], values[:, 1, ..., None, :])

    low, high = pairs(points)
    possible = (high > low).all(1) & torch.eq(*pairs(labels)) & torch.logical_and(*pairs(whole))
    possible = possible & (torch.sub(*pairs(embeddings)).abs() <= embedding_gap)
    scores, best = (possible * torch.add(*pairs(scores)) / 2).flatten(1).topk(_CANDIDATES)
    boxes = torch.cat([low, high], 1).flatten(2).gather(2, best[:, None].expand(-1, 4, -1)).transpose(1, 2)
    return boxes, scores, pairs(labels)[0].flatten(1).gather(1, best)
