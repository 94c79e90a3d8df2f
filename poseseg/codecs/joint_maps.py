"""Maps on which each cell votes for the nearest joint of each kind, whoever it belongs to.

A joint that is regressed from the middle of a person is roughly right; the cells round it know exactly where it is.
The maps are (B, K, 3, H, W) at stride 8: the x and y of the vote in cells from the cell's centre, and its logit.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from poseseg.codecs.anchors import Targets
from poseseg.ops import box_areas

STRIDE = 8
_RADIUS = 2
# How far a joint looks for votes in each round, as a share of the root of its box's area.
_REACHES = (0.1, 0.05)
# The weight with which a joint votes for staying where it is.
_INERTIA = 0.01
# A floor on exponents keeps the weights clear of denormal numbers, which are very slow on a CPU.
_FAINTEST = 16


class Votes(NamedTuple):
    """The V cells near joints: their image, joint, row and column, their offsets (V, 2) and their closeness (V,)."""

    cells: tuple[Tensor, ...]
    offsets: Tensor
    closeness: Tensor


def encode(targets: Targets, grid: tuple[int, int]) -> Votes:
    rows, kinds = targets.labelled.nonzero(as_tuple=True)
    steps = torch.arange(-_RADIUS, _RADIUS + 1, device=rows.device)
    positions = targets.joints[rows, kinds, None] / STRIDE - 0.5
    cells = positions.round().long() + torch.cartesian_prod(steps, steps)
    offsets = positions - cells
    sigmas = (0.04 * box_areas(targets.boxes)[rows, None].sqrt() / STRIDE).clamp(0.7, 1.2)
    closeness = torch.exp(-offsets.square().sum(2) / (2 * sigmas.square()))
    inside = ((cells >= 0) & (cells < cells.new_tensor(grid[::-1]))).all(2)
    owners, (x, y) = inside.nonzero()[:, 0], cells[inside].unbind(1)
    return Votes((targets.images[rows[owners]], kinds[owners], y, x), offsets[inside], closeness[inside])


def refine(maps: Tensor, joints: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Move joints (N, K, 2) of boxes (N, 4) to the mean of the votes near them on one image's maps (K, 3, H, W).

    Also returns how strong those votes are (N, K), in 0..1. In NumPy, since torch's threads would go on spinning after
    so small a job, and starve an engine's.
    """
    votes, places = maps.float().numpy(force=True), joints.numpy(force=True).transpose(1, 0, 2)
    down, across = ((np.arange(side, dtype=np.float32) + 0.5) * STRIDE for side in votes.shape[2:])
    heat = 1 / (1 + np.exp(-votes[:, 2].clip(min=-_FAINTEST)))
    terms = np.empty((len(votes), 4, *heat.shape[1:]), np.float32)
    terms[:, 3] = weights = heat * heat
    for row, values in enumerate((across + STRIDE * votes[:, 0], down[:, None] + STRIDE * votes[:, 1], heat)):
        np.multiply(values, weights, out=terms[:, row])
    sizes = box_areas(boxes).sqrt().numpy(force=True)[:, None]
    for reach in _REACHES:
        spread = 2 * (reach * sizes + STRIDE / 2) ** 2
        near_x, near_y = (
            np.exp(-((centres - places[..., axis, None]) ** 2 / spread).clip(max=_FAINTEST))
            for axis, centres in enumerate((across, down))
        )
        sums = np.einsum("kcnw,knw->knc", near_y[:, None] @ terms, near_x)
        total = sums[..., 3:] + _INERTIA
        places = (sums[..., :2] + _INERTIA * places) / total
    return joints.new_tensor(places).transpose(0, 1), joints.new_tensor(sums[..., 2] / total[..., 0]).T
