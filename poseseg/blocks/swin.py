"""Attention in shifted windows (Liu et al. 2021, "Swin Transformer")."""

import torch
import torch.nn.functional as F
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
        """(B, H, W, C) to the same. No branch depends on H or W, so one exported graph serves every size."""
        batch, height, width, channels = x.shape
        tokens = self.window_size**2
        rows, columns = self._rolled(height, x), self._rolled(width, x)
        padded = (rows >= height)[:, None, :, None] | (columns >= width)[None, :, None, :]
        # Each window's tokens, as indices into the flat map with one row of zeros after it.
        cells = (rows[:, None, :, None] * width + columns[None, :, None, :]).masked_fill(padded, height * width)
        windows = F.pad(x.flatten(1, 2), (0, 0, 0, 1)).index_select(1, cells.flatten())
        bias = self.position_bias[self.offsets].permute(2, 0, 1)
        if self.shift:
            # Tokens that are neighbours only because the map was rolled stay apart.
            regions = 2 * (rows < rows[:, :1]).long()[:, None, :, None] + (columns < columns[:, :1])[None, :, None, :]
            regions = regions.reshape(-1, 1, tokens)
            bias = bias + (regions[..., None] != regions[..., None, :]).to(bias.dtype) * _APART
        heads = self.qkv(windows).view(batch, -1, tokens, 3, self.heads, channels // self.heads)
        query, key, value = heads.permute(3, 0, 1, 4, 2, 5).unbind()
        logits = (query * query.shape[-1] ** -0.5) @ key.transpose(-1, -2) + bias
        attended = (logits.softmax(-1).to(value.dtype) @ value).transpose(2, 3).reshape(batch, -1, channels)
        homes = cells.flatten().argsort().index_select(0, torch.arange(height * width, device=x.device))
        return self.project(attended.index_select(1, homes)).view(batch, height, width, channels)

    def _rolled(self, length: int, like: Tensor) -> Tensor:
        """(windows, window_size): the positions along one side, padded to whole windows and then rolled."""
        count = (length + self.window_size - 1) // self.window_size
        padded, shift = count * self.window_size, self.shift * torch.sym_min(count - 1, 1)
        positions = torch.arange(padded, device=like.device) + shift
        return torch.where(positions < padded, positions, positions - padded).view(count, self.window_size)
