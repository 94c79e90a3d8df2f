"""Each codec turns labels into a network's targets, and the network's outputs back into positions."""

from poseseg.codecs.anchors import AnchorCodec
from poseseg.codecs.heatmaps import CODECS, Geometry, HeatmapCodec

__all__ = ["CODECS", "AnchorCodec", "Geometry", "HeatmapCodec"]
