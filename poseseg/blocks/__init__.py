"""The papers' building blocks, for use in any network. Importing them loads torch and einops, not Lightning."""

from poseseg.blocks.aff import AFF, MSCAM
from poseseg.blocks.conv import ConvNorm, ConvSiLU
from poseseg.blocks.coord_attention import CoordAttention
from poseseg.blocks.corner_pool import CornerPool
from poseseg.blocks.csp import C3, C3ST
from poseseg.blocks.folding import fold
from poseseg.blocks.gaff import GaffBlock, GaffNeck
from poseseg.blocks.ghost import GhostBottleneck, GhostModule
from poseseg.blocks.pyconv import PyConv
from poseseg.blocks.repconv import RepConv
from poseseg.blocks.residual import BasicBlock, Bottleneck, LinearBottleneck
from poseseg.blocks.stgcn import STGCNBlock
from poseseg.blocks.swin import SwinBlock

__all__ = [
    "AFF",
    "C3",
    "C3ST",
    "MSCAM",
    "BasicBlock",
    "Bottleneck",
    "ConvNorm",
    "ConvSiLU",
    "CoordAttention",
    "CornerPool",
    "GaffBlock",
    "GaffNeck",
    "GhostBottleneck",
    "GhostModule",
    "LinearBottleneck",
    "PyConv",
    "RepConv",
    "STGCNBlock",
    "SwinBlock",
    "fold",
]
