"""Boxes as offsets from anchors on a pyramid of grids, as in YOLOv5."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class AnchorCodec:
    """Level i has the stride 8 * 2**i and the (width, height) anchors `anchors[i]`, in pixels.

    A level's raw output is (B, anchors, H, W, 5 + classes): x, y, width, height, objectness, then the classes.
    """

    anchors: Sequence[Sequence[tuple[float, float]]]
    classes: int

    @property
    def strides(self) -> list[int]:
        return [8 << level for level in range(len(self.anchors))]

    def boxes(self, raw: Tensor, cells: Tensor, anchors: Tensor, stride: int) -> Tensor:
        """Raw outputs (..., 5 + classes) at cells (..., 2) with anchors (..., 2), to xyxy pixels (..., 4)."""
        doubled = 2 * raw[..., :4].float().sigmoid()
        centres, halves = (doubled[..., :2] - 0.5 + cells) * stride, doubled[..., 2:].square() * anchors / 2
        return torch.cat([centres - halves, centres + halves], -1)

    def decode(self, levels: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Every candidate's box (B, N, 4) and class scores (B, N, classes)."""
        boxes, scores = [], []
        for raw, anchors, stride in zip(levels, self.anchors, self.strides, strict=True):
            rows, columns = (torch.arange(side, device=raw.device) for side in raw.shape[2:4])
            cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)
            sizes = torch.tensor(anchors, device=raw.device)[:, None, None]
            boxes.append(self.boxes(raw, cells, sizes, stride).flatten(1, 3))
            chances = raw[..., 4 : 5 + self.classes].float().sigmoid().flatten(1, 3)
            # A lone class has nothing to be told apart from, so its output is never trained.
            scores.append(chances[..., :1] * chances[..., 1:] if self.classes > 1 else chances[..., :1])
        return torch.cat(boxes, 1), torch.cat(scores, 1)
