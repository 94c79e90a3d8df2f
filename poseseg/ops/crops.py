"""Many crops of a few images, cut where the network is."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from poseseg.ops.affine import invert, warp


def cut_crops(
    images: Sequence[np.ndarray], views: Sequence[tuple[int, np.ndarray]], size: tuple[int, int], device: torch.device
) -> Tensor:
    """uint8 (N, H, W, 3). Each view is an image's index, and the (2, 3) map from that image to the crop."""
    if device.type != "cuda":
        return torch.from_numpy(np.stack([warp(images[i], matrix, size) for i, matrix in views]))
    return torch.cat(
        [
            warp_all(torch.as_tensor(images[i], device=device), np.stack([matrix for _, matrix in group]), size)
            for i, group in groupby(views, lambda view: view[0])
        ]
    )


def warp_all(image: Tensor, matrices: np.ndarray, size: tuple[int, int]) -> Tensor:
    """As `warp`, in torch: uint8 (H, W, 3) through maps (N, 2, 3) to uint8 (N, h, w, 3)."""
    pixels = image.permute(2, 0, 1)[None].float()
    steps = np.array([min(int(1 / (2 * math.hypot(*m[0, :2]))) + 1, *image.shape[:2]) for m in matrices])
    down, across = torch.meshgrid(*(torch.arange(side, device=image.device) for side in size), indexing="ij")
    crops = image.new_empty(len(matrices), *size, 3)
    for step in set(steps.tolist()):
        source = F.avg_pool2d(pixels, step, ceil_mode=True) if step > 1 else pixels
        inverses = pixels.new_tensor(np.stack([invert(matrix) for matrix in matrices[steps == step]]))[:, None, None]
        places = inverses[..., 0] * across[..., None] + inverses[..., 1] * down[..., None] + inverses[..., 2]
        grid = (2 * places + 1) / (step * pixels.new_tensor(source.shape[:1:-1])) - 1
        sampled = F.grid_sample(source, grid.flatten(0, 1)[None], align_corners=False)[0]
        crops[np.flatnonzero(steps == step)] = sampled.permute(1, 2, 0).unflatten(0, (-1, size[0])).round().byte()
    return crops
