"""Random changes of light and sharpness for a whole batch, on whichever device it is."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

_LUMA = torch.tensor([0.299, 0.587, 0.114])
_RADIUS = 4


def relight(images: Tensor) -> Tensor:
    """uint8 (B, H, W, 3) to the same: 60% change colour, 10% are dimmed and 15% are blurred.

    The chances are drawn on the CPU, so that nothing waits for the device.
    """
    count = len(images)

    def factors(low: float, high: float, chosen: Tensor, neutral: float = 1.0) -> Tensor:
        return torch.where(chosen, torch.empty(count).uniform_(low, high), neutral)[:, None, None]

    recoloured, dimmed = torch.rand(count) < 0.6, torch.rand(count) < 0.1
    gain = factors(0.7, 1.3, recoloured) * factors(0.2, 0.6, dimmed)
    contrast, saturation = factors(0.7, 1.3, recoloured), factors(0.6, 1.4, recoloured)
    about_grey = torch.tensor([[0.0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)
    hue = torch.linalg.matrix_exp(2 * math.pi * factors(-0.04, 0.04, recoloured, 0) * about_grey)
    mixing = gain * contrast * (saturation * torch.eye(3) + (1 - saturation) * _LUMA[:, None]) @ hue
    from_mean = gain * (1 - contrast) * _LUMA[:, None]
    with torch.autocast(images.device.type, enabled=False):
        pixels = images.flatten(1, 2).float()
        offsets = pixels[:, ::7].mean(1, keepdim=True) @ from_mean.to(pixels)
        pixels = torch.baddbmm(offsets, pixels, mixing.to(pixels)).view(images.shape)
        if len(blurred := (torch.rand(count) < 0.15).nonzero()[:, 0].to(images.device)):
            pixels[blurred] = _blur(pixels[blurred])
    return pixels.round_().clamp_(0, 255).byte()


def _blur(images: Tensor) -> Tensor:
    """(B, H, W, 3). Half of the kernels are round, as from bad focus, and half are streaks, as from motion."""
    count, steps = len(images), torch.arange(-_RADIUS, _RADIUS + 1.0)
    length, angle = torch.empty(count, 1, 1).uniform_(0.5, 2.5), torch.rand(count, 1, 1) * math.pi
    breadth = torch.where(torch.rand(count, 1, 1) < 0.5, length, 0.4)
    along, across = (
        steps * angle.cos() + steps[:, None] * angle.sin(),
        steps[:, None] * angle.cos() - steps * angle.sin(),
    )
    kernels = (-((along / length) ** 2 + (across / breadth) ** 2) / 2).clamp(min=-20).flatten(1).softmax(1)
    planes = F.pad(images.permute(3, 0, 1, 2), [_RADIUS] * 4, mode="replicate")
    return F.conv2d(planes, kernels.view(count, 1, len(steps), -1).to(images), groups=count).permute(1, 2, 3, 0)
