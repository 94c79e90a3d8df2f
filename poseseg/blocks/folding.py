"""Making a trained network cheaper to run, without changing what it computes."""

import copy
from itertools import pairwise
from typing import TypeVar

from torch import nn

from poseseg.blocks.aff import LoneSampleNorm
from poseseg.blocks.conv import ConvNorm
from poseseg.blocks.repconv import RepConv

Network = TypeVar("Network", bound=nn.Module)


def fold(network: Network) -> Network:
    """A copy in eval mode, for inference only, in which batch norms and `RepConv`s are part of their convolutions.

    >>> fold(nn.Sequential(RepConv(8)))[0][0]
    Conv2d(8, 8, kernel_size=(3, 3), stride=(1, 1), padding=(1, 1))
    """
    folded = copy.deepcopy(network).eval()
    for name, module in list(folded.named_modules()):
        if name and isinstance(module, RepConv):
            folded.set_submodule(name, module.folded())
    for module in list(folded.modules()):
        if isinstance(module, ConvNorm) or type(module) is nn.Sequential:
            _fold_chain(module)
    return folded


def _fold_chain(chain: nn.Module) -> None:
    """Subclasses may do more than their name says, as timm's norm does with its activation, so types must be exact."""
    layers = [*chain._modules.items()]
    for (first, conv), (second, norm) in pairwise(layers):
        if type(conv) is nn.Conv2d and type(norm) in (nn.BatchNorm2d, LoneSampleNorm) and norm.track_running_stats:  # type: ignore[union-attr]
            chain.add_module(first, nn.utils.fuse_conv_bn_eval(conv, norm))  # type: ignore[arg-type]
            chain.add_module(second, nn.Identity())
    if isinstance(chain, ConvNorm) and isinstance(chain.activation, nn.ReLU | nn.SiLU):
        chain.activation.inplace = True
