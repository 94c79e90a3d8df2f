"""Losses on plain tensors. Each computes in float32, whatever the network's precision."""

from poseseg.losses.anchors import LossWeights, anchor_loss, complete_iou
from poseseg.losses.corners import corner_loss, mask_loss
from poseseg.losses.heatmaps import heatmap_loss, visibility_loss

__all__ = ["LossWeights", "anchor_loss", "complete_iou", "corner_loss", "heatmap_loss", "mask_loss", "visibility_loss"]
