"""Attention in shifted windows (Liu et al. 2021, "Swin Transformer")."""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

_APART = -100.0


class SwinBlock(nn.Module):
    """One Swin Transformer layer (Liu et al. 2021) on a convolutional map. Use them in pairs: plain, then shifted.

    The map is padded to whole windows, and is not shifted along a side that fits one window.

    Shape: (B, channels, H, W) to the same.

    >>> SwinBlock(32, heads=2, window_size=4, shifted=True)(torch.randn(2, 32, 7, 10)).shape
    torch.Size([2, 32, 7, 10])
    """

    offsets: Tensor

    def __init__(self, channels: int, heads: int | None = None, window_size: int = 8, shifted: bool = False) -> None:
        super().__init__()
        self.heads = heads or max(1, channels // 32)
        if channels % self.heads:
            raise ValueError(f"{channels} channels cannot be shared among {self.heads} heads. Choose a divisor.")
        self.window_size = window_size
        self.shift = window_size // 2 if shifted else 0
        self.attention_norm = nn.LayerNorm(channels)
        self.qkv = nn.Linear(channels, 3 * channels)
        self.project = nn.Linear(channels, channels)
        self.mlp_norm = nn.LayerNorm(channels)
        self.mlp = nn.Sequential(nn.Linear(channels, 4 * channels), nn.GELU(), nn.Linear(4 * channels, channels))

        span = 2 * window_size - 1
        self.position_bias = nn.Parameter(nn.init.trunc_normal_(torch.empty(span**2, self.heads), std=0.02))
        cells = (torch.arange(window_size)[:, None] * span + torch.arange(window_size)).flatten()
        self.register_buffer("offsets", cells[:, None] - cells + span**2 // 2, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        x = x.permute(0, 2, 3, 1)
        x = x + self._attend(self.attention_norm(x))
        x = x + self.mlp(self.mlp_norm(x))
        return x.permute(0, 3, 1, 2)

    def _attend(self, x: Tensor) -> Tensor:
        """(B, H, W, C) to the same."""
        height, width, size = x.shape[1], x.shape[2], self.window_size
        x = F.pad(x, (0, 0, 0, -width % size, 0, -height % size))
        down, across = (self.shift if side > size else 0 for side in (height, width))
        bias = self.position_bias[self.offsets].permute(2, 0, 1)
        if self.shift:
            x = x.roll((-down, -across), (1, 2))
            bias = bias + self._seam_mask(x, down, across)
        query, key, value = rearrange(
            self.qkv(x), "b (y i) (x j) (n head c) -> n b (y x) head (i j) c", i=size, j=size, n=3, head=self.heads
        )
        logits = (query * query.shape[-1] ** -0.5) @ key.transpose(-1, -2) + bias
        attended = logits.softmax(-1).to(value.dtype) @ value
        x = rearrange(attended, "b (y x) head (i j) c -> b (y i) (x j) (head c)", y=x.shape[1] // size, i=size)
        if self.shift:
            x = x.roll((down, across), (1, 2))
        return self.project(x[:, :height, :width])

    def _seam_mask(self, x: Tensor, down: int, across: int) -> Tensor:
        """(windows, 1, tokens, tokens): keeps apart tokens that are neighbours only because the map was rolled."""
        wrapped_rows = torch.arange(x.shape[1], device=x.device) >= x.shape[1] - down
        wrapped_columns = torch.arange(x.shape[2], device=x.device) >= x.shape[2] - across
        regions = 2 * wrapped_rows.long()[:, None] + wrapped_columns.long()
        regions = rearrange(regions, "(y i) (x j) -> (y x) 1 (i j)", i=self.window_size, j=self.window_size)
        return (regions[..., None] != regions[..., None, :]).to(self.position_bias.dtype) * _APART
