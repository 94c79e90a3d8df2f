"""Boxes and joints as offsets from anchors on a pyramid of grids, as in YOLOv5 and YOLO-Pose.

Positions are in input pixels, counted from the image's corner.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

ANCHORS_PER_LEVEL = 3
# For a pyramid of so many levels, each level's (width, height) in pixels.
_ANCHORS = {
    3: (
        ((10, 13), (16, 30), (33, 23)),
        ((30, 61), (62, 45), (59, 119)),
        ((116, 90), (156, 198), (373, 326)),
    ),
    4: (
        ((19, 27), (44, 40), (38, 94)),
        ((96, 68), (86, 152), (180, 137)),
        ((140, 301), (303, 264), (238, 542)),
        ((436, 615), (739, 380), (925, 792)),
    ),
}
_LARGEST_RATIO = 4


class AnchorOutputs(NamedTuple):
    """A head's raw outputs, finest level first.

    Attributes:
        boxes: (B, anchors, H, W, 5 + classes): x, y, width, height, objectness, then the classes.
        joints: (B, anchors, H, W, 3 K): x, y and confidence of each joint. Empty for a model of boxes alone.
        joint_maps: (B, K, 3, H, W) at the finest level; see `poseseg.codecs.joint_maps`.
    """

    boxes: list[Tensor]
    joints: list[Tensor]
    joint_maps: Tensor | None


class Targets(NamedTuple):
    """The N objects of a batch: `images` and `labels` (N,), `boxes` (N, 4), `joints` (N, K, 2), `labelled` (N, K)."""

    images: Tensor
    labels: Tensor
    boxes: Tensor
    joints: Tensor
    labelled: Tensor


class Positives(NamedTuple):
    """The P candidates of one level that must find an object: its row and their anchor (P,), their cell (P, 2)."""

    rows: Tensor
    anchors: Tensor
    cells: Tensor


def _from_cell(offsets: Tensor, cells: Tensor, strides: Tensor) -> Tensor:
    return offsets * (2 * strides) + (cells - 0.5) * strides


@dataclass(frozen=True)
class AnchorCodec:
    """Level i has the stride 8 * 2**i."""

    levels: int

    @property
    def strides(self) -> list[int]:
        return [8 << level for level in range(self.levels)]

    def anchors(self, level: int, like: Tensor) -> Tensor:
        """(anchors, 2)"""
        return torch.tensor(_ANCHORS[self.levels][level], dtype=torch.float32, device=like.device)

    def assign(self, boxes: Tensor, level: int, grid: tuple[int, int]) -> Positives:
        """Match boxes (N, 4) to anchors of about their size, in the cell of their centre and its two nearest."""
        ratios = (boxes[:, None, 2:] - boxes[:, None, :2]) / self.anchors(level, boxes)
        rows, anchors = (ratios.maximum(1 / ratios).amax(2) < _LARGEST_RATIO).nonzero(as_tuple=True)
        centres = (boxes[rows, :2] + boxes[rows, 2:]) / (2 * self.strides[level])
        directions = boxes.new_tensor([[0, 0], [1, 0], [0, 1]])[:, None] * torch.where(centres % 1 < 0.5, -1, 1)
        cells = (centres.floor() + directions).long().flatten(0, 1)
        inside = ((cells >= 0) & (cells < cells.new_tensor(grid[::-1]))).all(1)
        return Positives(rows.repeat(3)[inside], anchors.repeat(3)[inside], cells[inside])

    def boxes(self, raw: Tensor, cells: Tensor, anchors: Tensor, level: int) -> Tensor:
        """Raw outputs (..., 5 + classes) at cells (..., 2) with anchors' sizes (..., 2), to xyxy (..., 4)."""
        doubled = 2 * raw[..., :4].float().sigmoid()
        centres = (doubled[..., :2] - 0.5 + cells) * self.strides[level]
        halves = doubled[..., 2:].square() * anchors / 2
        return torch.cat([centres - halves, centres + halves], -1)

    def joints(self, raw: Tensor, origins: Tensor) -> tuple[Tensor, Tensor]:
        """Raw outputs (..., 3 K) at cells (..., 3), as x, y, stride, to joints (..., K, 2) and logits (..., K)."""
        values = raw.float().unflatten(-1, (raw.shape[-1] // 3, 3))
        return _from_cell(values[..., :2], origins[..., None, :2], origins[..., None, 2:]), values[..., 2]

    def all_joints(self, outputs: AnchorOutputs, origins: Tensor) -> tuple[Tensor, Tensor]:
        """Every candidate's joints (B, K, 2, N) and logits (B, K, N). Runtimes are slow along a last axis of two."""
        planes = torch.cat([raw.permute(0, 4, 1, 2, 3).flatten(2) for raw in outputs.joints], 2).float()
        offsets, logits = planes.unflatten(1, (planes.shape[1] // 3, 3)).split([2, 1], 2)
        return _from_cell(offsets, origins.T[:2], origins.T[2]), logits.squeeze(2)

    def decode(self, outputs: AnchorOutputs) -> tuple[Tensor, Tensor, Tensor]:
        """Every candidate's box (B, N, 4), its class scores (B, N, classes), and the origin (N, 3) of its joints."""
        boxes, scores, origins = [], [], []
        for level, raw in enumerate(outputs.boxes):
            rows, columns = (torch.arange(side, device=raw.device) for side in raw.shape[2:4])
            cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)
            boxes.append(self.boxes(raw, cells, self.anchors(level, raw)[:, None, None], level).flatten(1, 3))
            chances = raw[..., 4:].float().sigmoid().flatten(1, 3)
            # A lone class has nothing to be told apart from, so its output is never trained.
            scores.append(chances[..., :1] * chances[..., 1:] if chances.shape[2] > 2 else chances[..., :1])
            origins.append(self.origins(cells.flatten(0, 1), level).repeat(ANCHORS_PER_LEVEL, 1))
        return torch.cat(boxes, 1), torch.cat(scores, 1), torch.cat(origins)

    def origins(self, cells: Tensor, level: int) -> Tensor:
        """Cells (N, 2) with their stride: (N, 3)."""
        return torch.nn.functional.pad(cells, (0, 1), value=self.strides[level])
