"""Losses on plain tensors. Each computes in float32, whatever the network's precision."""

from poseseg.losses.heatmaps import heatmap_loss, visibility_loss

__all__ = ["heatmap_loss", "visibility_loss"]
