"""Spatial-temporal graph convolution (Yan et al. 2018, "Spatial Temporal Graph Convolutional Networks")."""

import torch
from einops import rearrange
from torch import Tensor, nn


class STGCNBlock(nn.Module):
    """A graph convolution over the joints, then a convolution over time (Yan et al. 2018).

    Args:
        adjacency: (parts, V, V), or (V, V) for one part. Entry [k, v, w] weights the message from joint v to joint w.
        edge_importance: Learn a factor for every edge.

    Shape: (B, in_channels, T, V) to (B, out_channels, T / stride, V).

    >>> STGCNBlock(3, 16, torch.eye(5), stride=2)(torch.randn(2, 3, 30, 5)).shape
    torch.Size([2, 16, 15, 5])
    """

    adjacency: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        adjacency: Tensor,
        stride: int = 1,
        temporal_kernel_size: int = 9,
        dropout: float = 0.0,
        residual: bool = True,
        edge_importance: bool = True,
    ) -> None:
        super().__init__()
        if adjacency.ndim not in (2, 3) or adjacency.shape[-1] != adjacency.shape[-2]:
            raise ValueError(f"adjacency must have the shape (parts, V, V), not {tuple(adjacency.shape)}.")
        if temporal_kernel_size % 2 == 0:
            raise ValueError(f"temporal_kernel_size must be odd, not {temporal_kernel_size}.")
        self.register_buffer("adjacency", adjacency.reshape(-1, *adjacency.shape[-2:]).float().clone())
        self.importance = nn.Parameter(torch.ones_like(self.adjacency)) if edge_importance else None
        self.messages = nn.Conv2d(in_channels, len(self.adjacency) * out_channels, 1)
        self.temporal = nn.Sequential(
            nn.BatchNorm2d(out_channels),
            nn.ReLU(),
            nn.Conv2d(
                out_channels, out_channels, (temporal_kernel_size, 1), (stride, 1), (temporal_kernel_size // 2, 0)
            ),
            nn.BatchNorm2d(out_channels),
            nn.Dropout(dropout),
        )
        self.shortcut: nn.Module | None = nn.Identity() if residual else None
        if residual and (stride != 1 or in_channels != out_channels):
            self.shortcut = nn.Sequential(
                nn.Conv2d(in_channels, out_channels, 1, (stride, 1)), nn.BatchNorm2d(out_channels)
            )

    def forward(self, x: Tensor) -> Tensor:
        edges = self.adjacency if self.importance is None else self.adjacency * self.importance
        messages = rearrange(self.messages(x), "b (part c) t v -> b c t (part v)", part=len(edges))
        y = self.temporal(messages @ edges.flatten(0, 1))
        return torch.relu(y if self.shortcut is None else y + self.shortcut(x))
