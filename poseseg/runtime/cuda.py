"""A GPU's fast path: half precision, and each shape's kernels replayed as one CUDA graph."""

import copy
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from poseseg.runtime.graph import Outputs

_CALLS_TO_CAPTURE = 3
_MOST_GRAPHS = 24


def capture(function: Callable[[], Any], device: torch.device) -> tuple[Callable[[], None], Any]:
    """A function that replays the kernels, and the outputs that each replay overwrites."""
    with torch.cuda.device(device):
        side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):  # libraries allocate on a stream's first call, which a capture must not hold
            function()
        torch.cuda.current_stream().wait_stream(side)
        with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            outputs = function()
    return graph.replay, outputs


class Replayed(nn.Module):
    """Stands in for a network of one batched input. Batches are filled up to a power of two, to share graphs."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self._calls = Counter[tuple[int, ...]]()
        self._graphs: dict[tuple[int, ...], tuple[Tensor, Callable[[], None], Any]] = {}

    def forward(self, x: Tensor) -> Any:
        shape = (1 << (len(x) - 1).bit_length(), *x.shape[1:])
        self._calls[shape] += 1
        if self._calls[shape] == _CALLS_TO_CAPTURE and len(self._graphs) < _MOST_GRAPHS:
            slot = x.new_zeros(shape)
            slot = slot.to(memory_format=torch.channels_last) if slot.ndim == 4 else slot
            self._graphs[shape] = (slot, *capture(lambda: self.network(slot), x.device))
        if shape not in self._graphs:
            return self.network(x)
        slot, replay, outputs = self._graphs[shape]
        slot[: len(x)] = x
        replay()
        return tree_map_only(Tensor, lambda output: output[: len(x)].clone(), outputs)


class CudaEngine:
    """Has a copy of the model to itself, as a graph would go on reading the memory of weights that had been moved."""

    def __init__(self, model: Any, reduced_precision: bool) -> None:
        self._arguments = model, reduced_precision
        self.model, self.reduced_precision, self._lock = copy.deepcopy(model), reduced_precision, threading.Lock()
        for layer in self.model.modules() if reduced_precision else ():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):  # a variance may overflow half precision
                layer.half()
        self.model.network = Replayed(self.model.network)

    def __repr__(self) -> str:
        return f"CUDA graphs, {'float16' if self.reduced_precision else 'float32'}"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def __call__(self, *inputs: Tensor) -> Outputs:
        device = self.model.device
        half = torch.autocast(device.type, torch.float16, self.reduced_precision, cache_enabled=False)
        with self._lock, torch.inference_mode(), half:
            outputs = self.model.infer(*(tensor.to(device) for tensor in inputs))
        return {name: tensor.clone() for name, tensor in outputs.items()}  # callers may change them in place
