"""RepGFPN (Xu et al. 2022, "DAMO-YOLO"), for any number of levels."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from poseseg.blocks import ConvSiLU, RepConv
from poseseg.networks.csp import upsample


class CSPStage(nn.Module):
    """Fuses maps of one size, with `in_channels` between them, to (B, out_channels, H, W)."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        half = out_channels // 2
        self.side = ConvSiLU(in_channels, half)
        self.main = ConvSiLU(in_channels, half)
        self.body = nn.Sequential(RepConv(half), ConvSiLU(half, half, 3))
        self.out = ConvSiLU(2 * half, out_channels)

    def forward(self, maps: list[Tensor]) -> Tensor:
        x = torch.cat(maps, 1)
        main = self.main(x)
        return self.out(torch.cat([self.side(x), main + self.body(main)], 1))


class RepGFPN(nn.Module):
    """As PANet, but each node also sees the next finer level of the previous pass. Maps keep their shapes."""

    def __init__(self, channels: Sequence[int], halve: Callable[[int], nn.Module]) -> None:
        super().__init__()
        levels = range(len(channels))
        self.halve_input = nn.ModuleList(halve(width) for width in channels[:-1])
        self.halve_hidden = nn.ModuleList(halve(width) for width in channels[1:-1])
        self.halve_output = nn.ModuleList(halve(width) for width in channels[:-1])
        self.top_down = nn.ModuleList(CSPStage(sum(channels[max(0, i - 1) : i + 2]), channels[i]) for i in levels)
        self.bottom_up = nn.ModuleList(
            CSPStage(channels[i] + min(i, 2) * channels[i - 1], channels[i]) for i in levels[1:]
        )

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        hidden: list[Tensor] = []
        for i in reversed(range(len(maps))):
            finer = [self.halve_input[i - 1](maps[i - 1])] if i else []
            hidden.insert(0, self.top_down[i]([maps[i], *finer, *map(upsample, hidden[:1])]))
        outputs = hidden[:1]
        for i in range(1, len(maps)):
            finer = [self.halve_hidden[i - 2](hidden[i - 1])] if i > 1 else []
            outputs.append(self.bottom_up[i - 1]([hidden[i], *finer, self.halve_output[i - 1](outputs[-1])]))
        return outputs
