"""Corner pooling (Law and Deng 2018, "CornerNet")."""

from typing import Literal

import torch
from torch import Tensor, nn

_AXIS_AND_LOOKS_AHEAD = {"top": (2, True), "left": (3, True), "bottom": (2, False), "right": (3, False)}


class CornerPool(nn.Module):
    """Carries the strongest response to one edge of an object (Law and Deng 2018).

    "top" makes each cell the maximum of itself and all cells below it, "left" of all to its right; "bottom" and
    "right" look up and left.

    Shape: (B, C, H, W) to the same.

    >>> CornerPool("left")(torch.tensor([[[[1.0, 3, 0, 2]]]]))
    tensor([[[[3., 3., 2., 2.]]]])
    """

    def __init__(self, direction: Literal["top", "left", "bottom", "right"]) -> None:
        super().__init__()
        if direction not in _AXIS_AND_LOOKS_AHEAD:
            raise ValueError(f"direction must be one of {list(_AXIS_AND_LOOKS_AHEAD)}, not {direction!r}.")
        self.direction = direction

    def forward(self, x: Tensor) -> Tensor:
        axis, looks_ahead = _AXIS_AND_LOOKS_AHEAD[self.direction]
        if self.training and not torch.compiler.is_exporting():  # several times as fast backwards
            return x.flip(axis).cummax(axis)[0].flip(axis) if looks_ahead else x.cummax(axis)[0]
        # ONNX has no cumulative maximum; doubling the reach needs only log2(length) plain ones.
        length, reach = x.shape[axis], 1
        while reach < length:
            rest = length - reach
            best = torch.maximum(x.narrow(axis, 0, rest), x.narrow(axis, reach, rest))
            x = torch.cat(
                [best, x.narrow(axis, rest, reach)] if looks_ahead else [x.narrow(axis, 0, reach), best], axis
            )
            reach *= 2
        return x

    def extra_repr(self) -> str:
        return repr(self.direction)
