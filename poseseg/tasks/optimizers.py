"""The optimisers, the schedule and the weight averaging that the recipes choose from."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Literal

import torch
from lightning.pytorch.callbacks import WeightAveraging
from torch import Tensor

OptimizerName = Literal["adamw", "sgd", "muon"]
ScheduleName = Literal["cosine", "linear"]

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def rate_factor(progress: float, warmup: float, schedule: ScheduleName, final: float) -> float:
    """The share of the peak rate, from how far the run and its warm-up have come, both in 0..1.

    "linear" is flat for the first quarter.

    >>> [rate_factor(progress, 1, "linear", final=0) for progress in (0.25, 0.625, 1)]
    [1.0, 0.5, 0.0]
    """
    remaining = (1 + math.cos(math.pi * progress)) / 2 if schedule == "cosine" else min(1.0, (1 - progress) / 0.75)
    return (0.01 + 0.99 * warmup) * (final + (1 - final) * remaining)


def build_optimizer(name: OptimizerName, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
    if name == "sgd":
        return torch.optim.SGD(groups, momentum=0.937, nesterov=True, foreach=True)
    return Muon(groups) if name == "muon" else torch.optim.AdamW(groups, foreach=True)


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum (Jordan et al. 2024) at AdamW's step size; AdamW for vectors and depthwise kernels.

    torch's own Muon takes neither convolutions nor vectors.
    """

    def __init__(self, groups: Iterable[dict[str, Any]], momentum: float = 0.95) -> None:
        super().__init__(groups, foreach=True)
        self.momentum = momentum

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        held = {}
        with torch.no_grad():
            for group in self.param_groups:
                for matrix in (p for p in group["params"] if p.grad is not None and p.ndim > 1 and p.shape[1] > 1):
                    self._step_matrix(matrix, matrix.grad, group["lr"], group["weight_decay"])
                    held[matrix], matrix.grad = matrix.grad, None  # AdamW passes over what has no gradient
        super().step()
        for matrix, gradient in held.items():
            matrix.grad = gradient
        return loss

    def _step_matrix(self, matrix: Tensor, gradient: Tensor, rate: float, decay: float) -> None:
        state = self.state[matrix]
        if not state:
            state.update(momentum=torch.zeros_like(matrix), step=torch.zeros(()))  # AdamW's loading expects a step
        update = gradient.lerp(state["momentum"].lerp_(gradient, 1 - self.momentum), self.momentum).flatten(1)
        step = _orthogonalised(update).reshape(matrix.shape)
        matrix.mul_(1 - rate * decay).add_(step, alpha=-rate * 0.2 * math.sqrt(max(update.shape)))


def _orthogonalised(matrix: Tensor) -> Tensor:
    """About the same singular vectors, with singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    x = (matrix / (matrix.norm() + 1e-12)).bfloat16()
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def weight_averaging() -> WeightAveraging:
    """A moving average whose memory grows with the run, as YOLOv5's does."""
    return WeightAveraging(multi_avg_fn=_move_average)


@torch.no_grad()
def _move_average(averages: list[Tensor], currents: list[Tensor], updates: Tensor) -> None:
    if averages[0].is_floating_point():
        torch._foreach_lerp_(averages, currents, 1 - 0.9999 * (1 - math.exp(-int(updates) / 2000)))
    else:
        torch._foreach_copy_(averages, currents)
