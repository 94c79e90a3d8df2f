"""Structural re-parameterisation (Ding et al. 2021, "RepVGG")."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from poseseg.blocks.conv import ConvNorm, yolo_norm


class RepConv(nn.Module):
    """Trains as a 3x3 beside a 1x1 convolution and folds into one 3x3 (Ding et al. 2021; no identity branch).

    Shape: (B, in_channels, H, W) to (B, out_channels, H / stride, W / stride).

    >>> block, x = RepConv(8).eval(), torch.randn(2, 8, 7, 5)
    >>> torch.allclose(block.folded()(x), block(x), atol=1e-5)
    True
    """

    def __init__(self, in_channels: int, out_channels: int | None = None, stride: int = 1) -> None:
        super().__init__()
        width = out_channels or in_channels
        self.wide = ConvNorm(in_channels, width, 3, stride, activation=None, norm=yolo_norm)
        self.point = ConvNorm(in_channels, width, 1, stride, activation=None, norm=yolo_norm)
        self.activation = nn.SiLU()

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.wide(x) + self.point(x))

    @torch.no_grad()
    def folded(self) -> nn.Sequential:
        """A single convolution and SiLU with the same output. The block must be in eval mode, and stays as it is."""
        if self.training:
            raise RuntimeError("Folding fixes the batch norm's statistics: call eval() first.")
        wide, point = (fuse_conv_bn_eval(branch.conv, branch.norm) for branch in (self.wide, self.point))
        assert wide.bias is not None
        wide.weight.add_(F.pad(point.weight, (1, 1, 1, 1)))
        wide.bias.add_(torch.as_tensor(point.bias))
        return nn.Sequential(wide, self.activation)
