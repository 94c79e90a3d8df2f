"""ONNX Runtime and OpenVINO on a CPU, behind one call: tensors in, named tensors out."""

import math
import os
import threading
import weakref
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from poseseg.runtime.graph import FREE_AXES, Outputs
from poseseg.runtime.libraries import import_onnxruntime, import_openvino, openvino_core

Arrays = list[np.ndarray]
Plan = Callable[[Arrays], Arrays]
# A plan for one size saves a few milliseconds a call, and takes half a second to make.
CALLS_TO_SPECIALISE = 20
_SMALL_ITEM = 10_000  # values, below which a call for each item costs more than a free batch size
_PRECISION = "INFERENCE_PRECISION_HINT"


@cache
def _living_engines() -> "weakref.WeakSet[CpuEngine]":
    """A forked process, such as a loader's worker, must never free one, which waits for threads that are gone."""
    living: weakref.WeakSet[CpuEngine] = weakref.WeakSet()
    inherited: list[CpuEngine] = []
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: inherited.extend(living))
    return living


class Request(NamedTuple):
    """The lengths that a plan fixes, and whether it gives each item a core, and not all cores to each in turn."""

    first_axes: tuple[int, ...]
    many: bool = False


class CpuEngine:
    """Starts with one plan for single items of any size, and adds faster ones for the requests that keep coming.

    Args:
        graph: An ONNX model; or for OpenVINO, its own XML with its `weights`.
        reduced_precision: Use bfloat16 or float16 where both the runtime and the CPU have them.
    """

    runtime: ClassVar[str]
    most_sizes: int  # that get a plan of their own, at about 50 MB each
    outputs: list[str]
    precision = "float32"

    def __init__(self, graph: bytes, reduced_precision: bool = False, weights: bytes = b"") -> None:
        self.graph, self.reduced_precision, self.weights = graph, reduced_precision, weights
        self.threads = torch.get_num_threads()
        self._lock, self._requests = threading.Lock(), Counter[Request]()
        self._plans: dict[Request, Plan] = {}
        self._has_free_size = False
        self._general, self._process = self._plan(Request((1,))), os.getpid()
        _living_engines().add(self)

    def __repr__(self) -> str:
        return f"{self.runtime}, {'int8' if b'QuantizeLinear' in self.graph else self.precision}"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.graph, self.reduced_precision, self.weights)

    def __call__(self, *inputs: Tensor) -> Outputs:
        if os.getpid() != self._process:
            raise RuntimeError("An engine's threads do not survive a fork. Start processes with the method 'spawn'.")
        arrays = [np.ascontiguousarray(tensor.numpy(force=True)) for tensor in inputs]
        with self._lock:
            answers = self._choose(arrays[0].shape)(arrays)
        return dict(zip(self.outputs, map(torch.from_numpy, answers), strict=True))

    def _choose(self, shape: tuple[int, ...]) -> Plan:
        # On few cores, a plan for the one size gains more than one for many items, and takes less memory.
        if shape[0] > 1 and (not self._has_free_size or self.threads >= 4):
            request = Request(() if math.prod(shape[1:]) < _SMALL_ITEM else (1,), many=True)
        elif self._has_free_size and self.most_sizes:
            request = Request((1, *shape[1:3]))
        else:
            return self._general
        self._requests[request] += 1
        sized = sum(not planned.many for planned in self._plans)
        if self._requests[request] == CALLS_TO_SPECIALISE and (request.many or sized < self.most_sizes):
            self._plans[request] = self._plan(request)
        return self._plans.get(request, self._general)

    def _plan(self, request: Request) -> Plan:
        """Takes batches of any length."""
        answer = self._compile(*request)
        each = ThreadPoolExecutor(self.threads).map if request.many else map

        def run(arrays: Arrays) -> Arrays:
            count = len(arrays[0])
            step = 1 if request.first_axes else math.ceil(count / self.threads)
            answers = [*each(answer, ([array[i : i + step] for array in arrays] for i in range(0, count, step)))]
            return answers[0] if len(answers) == 1 else [np.concatenate(parts) for parts in zip(*answers, strict=True)]

        return run

    def _compile(self, first_axes: tuple[int, ...], many: bool) -> Plan:
        """With `many`, several threads call it at once."""
        raise NotImplementedError


class OnnxEngine(CpuEngine):
    runtime, most_sizes = "onnxruntime", 0

    def _compile(self, first_axes: tuple[int, ...], many: bool) -> Plan:
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1 if many else self.threads, 3
        # Threads that spin between calls would starve the next engine, such as the pose model after its detector.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        for name, length in zip(FREE_AXES, first_axes, strict=False):
            options.add_free_dimension_override_by_name(name, length)
        session = onnxruntime.InferenceSession(self.graph, options, providers=["CPUExecutionProvider"])
        inputs = [port.name for port in session.get_inputs()]
        self.outputs = [port.name for port in session.get_outputs()]
        self._has_free_size |= "height" in session.get_inputs()[0].shape
        return lambda item: session.run(None, dict(zip(inputs, item, strict=True)))


class OpenVINOEngine(CpuEngine):
    runtime, most_sizes = "openvino", 6

    @cached_property
    def _parsed(self) -> Any:
        """Once for all plans, which then share its weights."""
        return openvino_core().read_model(self.graph, self.weights)

    def _compile(self, first_axes: tuple[int, ...], many: bool) -> Plan:
        openvino, core, model = import_openvino(), openvino_core(), self._parsed.clone()
        # Simplifying a graph can give an output the names of inner values too.
        self.outputs = [port.node.friendly_name.partition("/")[0] for port in model.outputs]
        shapes = {port: port.partial_shape for port in model.inputs}
        for shape in shapes.values():
            for axis, length in enumerate(first_axes):
                shape[axis] = openvino.Dimension(length)
        model.reshape(shapes)
        self._has_free_size |= model.input(0).partial_shape[1].is_dynamic
        settings: dict[str, Any] = {
            "NUM_STREAMS": str(self.threads if many else 1),
            "INFERENCE_NUM_THREADS": self.threads,
            "ENABLE_CPU_PINNING": False,  # two programs would pin themselves to the same cores
            "SNIPPETS_MODE": "DISABLE",  # generated kernels, which here take memory and save no time
        }
        compiled = core.compile_model(model, "CPU", settings | ({} if self.reduced_precision else {_PRECISION: "f32"}))
        self.precision = compiled.get_property(_PRECISION).get_type_name().replace("f", "float")
        per_thread = threading.local()

        def answer(item: Arrays) -> Arrays:
            if not many:
                return [*compiled(item, share_inputs=True).values()]
            if not hasattr(per_thread, "request"):
                per_thread.request = compiled.create_infer_request()
            return [*per_thread.request.infer(item, share_inputs=True).values()]

        return answer


ENGINES = {engine.runtime: engine for engine in (OpenVINOEngine, OnnxEngine)}
