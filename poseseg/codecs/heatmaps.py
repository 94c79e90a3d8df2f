"""Joints as Gaussian heat maps at a quarter of the crop's size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from poseseg.ops import crop_matrix

STRIDE = 4
Geometry = Literal["unbiased", "reference", "udp"]


@dataclass(frozen=True)
class HeatmapCodec:
    """Cell j is the centre of crop pixels 4j..4j+3, so there is no rounding and a mirrored map is exact.

    >>> codec = HeatmapCodec((256, 192))
    >>> heatmaps, _ = codec.encode(torch.tensor([[[100.3, 57.8]]]), torch.ones(1, 1))
    >>> codec.decode(heatmaps)[0].round(decimals=1)
    tensor([[[100.3000,  57.8000]]])
    """

    input_size: tuple[int, int]

    first_cell: ClassVar[float] = (STRIDE - 1) / 2

    @property
    def sigma(self) -> float:
        """In cells: 2 at 256x192 and 3 at 384x288."""
        return max(1.0, max(self.input_size) / 128)

    def crop_matrix(self, box: np.ndarray) -> np.ndarray:
        """The (2, 3) map from the image to the crop of an xyxy box."""
        return crop_matrix(box, self.input_size)

    def encode(self, joints: Tensor, labelled: Tensor) -> tuple[Tensor, Tensor]:
        """Crop pixels (B, K, 2) and flags (B, K) to heat maps (B, K, H/4, W/4) and loss weights (B, K)."""
        height, width = (side // STRIDE for side in self.input_size)
        centres = self._centres(joints.float())
        down = self._profile(torch.arange(height, device=joints.device) - centres[..., 1:])
        across = self._profile(torch.arange(width, device=joints.device) - centres[..., :1])
        heatmaps = down[..., :, None] * across[..., None, :]
        # A joint far outside the crop leaves nothing to learn from.
        weights = labelled.float() * (heatmaps.amax((2, 3)) > 0.01)
        return heatmaps * weights[..., None, None], weights

    def decode(self, heatmaps: Tensor, visibility: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor | None]:
        """Heat maps and visibility logits (B, K, H/4, W/4) to crop pixels (B, K, 2), scores and visibility (B, K)."""
        with torch.autocast(heatmaps.device.type, enabled=False):
            cells = self._peaks(heatmaps.float())
        scores = heatmaps.float().amax((2, 3)).clamp(0, 1)
        if visibility is not None:
            visibility = _at(visibility.float(), cells.round().long()).sigmoid()
        return self.to_pixels(cells), scores, visibility

    def mirror_back(self, maps: Tensor, flip: Sequence[int]) -> Tensor:
        """The maps (B, K, H/4, W/4) of a mirrored crop, as maps of the crop itself."""
        return maps.flip(3)[:, list(flip)]

    def to_pixels(self, cells: Tensor) -> Tensor:
        """Positions (..., 2) on the maps, as crop pixels."""
        return cells * self._step(cells) + self.first_cell

    def to_cells(self, pixels: Tensor) -> Tensor:
        return (pixels - self.first_cell) / self._step(pixels)

    def _step(self, like: Tensor) -> Tensor | float:
        return STRIDE

    def _centres(self, joints: Tensor) -> Tensor:
        return self.to_cells(joints)

    def _profile(self, distances: Tensor) -> Tensor:
        return torch.exp(-distances.square() / (2 * self.sigma**2))

    def _peaks(self, heatmaps: Tensor) -> Tensor:
        """Blur, then fit a parabola to the logarithm round the maximum: exact for a Gaussian."""
        height, width = heatmaps.shape[2:]
        blurred = _blur_matrix(height, heatmaps) @ heatmaps @ _blur_matrix(width, heatmaps)
        best = _argmax(blurred)
        before, after = (values.clamp(min=1e-6).log() for values in _neighbours(blurred, best))
        peak = _at(blurred, best).clamp(min=1e-6).log()[..., None]
        return best + ((after - before) / (2 * (2 * peak - before - after)).clamp(min=1e-6)).clamp(-0.5, 0.5)


class ReferenceCodec(HeatmapCodec):
    """The geometry of the official HRNet code and of mmpose's MSRA heat maps, which their checkpoints expect."""

    first_cell = 0.0

    def crop_matrix(self, box: np.ndarray) -> np.ndarray:
        return super().crop_matrix(box) + np.array([[0, 0, 0.5], [0, 0, 0.5]])

    def mirror_back(self, maps: Tensor, flip: Sequence[int]) -> Tensor:
        return F.pad(super().mirror_back(maps, flip), (1, 0, 0, 0), mode="replicate")[..., :-1]

    def _centres(self, joints: Tensor) -> Tensor:
        return (joints / STRIDE + 0.5).trunc()

    def _profile(self, distances: Tensor) -> Tensor:
        return super()._profile(distances) * (distances.abs() <= 3 * self.sigma)

    def _peaks(self, heatmaps: Tensor) -> Tensor:
        """A quarter of a cell from the maximum, towards its higher neighbour."""
        best = _argmax(heatmaps) * (heatmaps.amax((2, 3)) > 0)[..., None]
        before, after = _neighbours(heatmaps, best)
        inside = ((best > 1) & (best < best.new_tensor(heatmaps.shape[:1:-1]) - 1)).all(-1, keepdim=True)
        return best + 0.25 * (after - before).sign() * inside


class CornerAlignedCodec(HeatmapCodec):
    """UDP (Huang et al. 2020), which ViTPose uses: the corner cells lie on the crop's corner pixels."""

    first_cell = 0.0

    def crop_matrix(self, box: np.ndarray) -> np.ndarray:
        """The padded box reaches from the first pixel's centre to the last one's."""
        size = np.array(self.input_size[::-1])[:, None]
        return (super().crop_matrix(box) + np.array([0, 0, 0.5])) * (size - 1) / size

    def _step(self, like: Tensor) -> Tensor:
        size = like.new_tensor(self.input_size[::-1])
        return (size - 1) / (size / STRIDE - 1)


CODECS: dict[str, type[HeatmapCodec]] = {
    "unbiased": HeatmapCodec,
    "reference": ReferenceCodec,
    "udp": CornerAlignedCodec,
}


def _blur_matrix(length: int, like: Tensor) -> Tensor:
    """A Gaussian of sigma 1.5 and 7 taps, as a banded matrix: much faster than a one-channel convolution."""
    cells = torch.arange(length, dtype=like.dtype, device=like.device)
    distances = cells[:, None] - cells
    return torch.exp(-distances.square() / 4.5) * (distances.abs() <= 3) / 3.7


def _argmax(maps: Tensor) -> Tensor:
    best = maps.flatten(2).argmax(2)
    return torch.stack([best % maps.shape[3], best // maps.shape[3]], -1)


def _at(maps: Tensor, cells: Tensor) -> Tensor:
    """The values (B, K) of maps (B, K, H, W) at cells (B, K, 2), or at the nearest cell inside."""
    height, width = maps.shape[2:]
    index = cells[..., 1:].clamp(0, height - 1) * width + cells[..., :1].clamp(0, width - 1)
    return maps.flatten(2).gather(2, index)[..., 0]


def _neighbours(maps: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
    """The values (B, K, 2) one cell before and one after, along x and along y."""
    steps = cells.new_tensor([[1, 0], [0, 1]])
    before, after = (torch.stack([_at(maps, cells + sign * step) for step in steps], -1) for sign in (-1, 1))
    return before, after
