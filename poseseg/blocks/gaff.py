"""Gaff = Ghost + AFF (Luo et al. 2021, "Human Pose Estimation of Occlusion Based on Light-Weight High-Resolution
Network"): ResNet's blocks with Ghost convolutions, joined to their shortcut by attentional fusion."""

from poseseg.blocks.aff import AFF
from poseseg.blocks.ghost import GhostModule
from poseseg.blocks.residual import Residual, projection


class GaffBlock(Residual):
    """GHRCPN's replacement for ResNet's basic block, with 56% of its parameters (Luo et al. 2021).

    Shape: (B, channels, H, W) to the same.

    >>> import torch
    >>> GaffBlock(16)(torch.randn(2, 16, 7, 5)).shape
    torch.Size([2, 16, 7, 5])
    """

    def __init__(self, channels: int) -> None:
        super().__init__(
            [GhostModule(channels, channels, 3), GhostModule(channels, channels, 3, activation=None)],
            fuse=AFF(channels),
        )


class GaffNeck(Residual):
    """GHRCPN's replacement for ResNet's bottleneck (Luo et al. 2021). The hidden width defaults to a quarter.

    Shape: (B, in_channels, H, W) to (B, out_channels, H, W).

    >>> import torch
    >>> GaffNeck(8, 32)(torch.randn(2, 8, 7, 5)).shape
    torch.Size([2, 32, 7, 5])
    """

    def __init__(self, in_channels: int, out_channels: int, hidden_channels: int | None = None) -> None:
        hidden = hidden_channels or max(1, out_channels // 4)
        super().__init__(
            [
                GhostModule(in_channels, hidden),
                GhostModule(hidden, hidden, 3),
                GhostModule(hidden, out_channels, activation=None),
            ],
            projection(in_channels, out_channels),
            AFF(out_channels),
        )
