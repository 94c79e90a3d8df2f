"""Making a trained network cheaper to run, without changing what it computes."""

import copy
from typing import TypeVar

from torch import nn

from poseseg.blocks.conv import ConvNorm
from poseseg.blocks.repconv import RepConv

Network = TypeVar("Network", bound=nn.Module)


def fold(network: Network) -> Network:
    """A copy in eval mode, for inference only, in which each `RepConv` and `ConvNorm` inside is a single convolution.

    >>> fold(nn.Sequential(RepConv(8)))[0][0]
    Conv2d(8, 8, kernel_size=(3, 3), stride=(1, 1), padding=(1, 1))
    """
    folded = copy.deepcopy(network).eval()
    for name, module in list(folded.named_modules()):
        if name and isinstance(module, RepConv):
            folded.set_submodule(name, module.folded())
    for module in list(folded.modules()):
        if isinstance(module, ConvNorm) and isinstance(module.norm, nn.BatchNorm2d):
            module.conv = nn.utils.fuse_conv_bn_eval(module.conv, module.norm)
            module.set_submodule("norm", nn.Identity())
    return folded
