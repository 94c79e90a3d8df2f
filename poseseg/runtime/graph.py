"""The part of a model that a runtime takes over: what goes in and comes out, and whether two runtimes agree on it."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from poseseg.errors import ExportError
from poseseg.runtime.libraries import import_onnxruntime

Outputs = dict[str, Tensor]
Engine = Callable[..., Outputs]
FREE_AXES = ("batch", "height", "width")
_TRUSTED_SCORE = 0.3
_LONGEST_SIDE = 16384


class Port(NamedTuple):
    """An input or an output.

    Attributes:
        layout: Its type, shape and meaning, for those who use an exported file alone.
        tolerance: How far two runtimes may differ in full precision.
        trusted_by: The output whose scores say where this one means anything.
    """

    layout: str
    tolerance: float = 0.002
    trusted_by: str | None = None


@dataclass(frozen=True)
class Interface:
    """The first axis of every port is the batch.

    Attributes:
        outputs: May describe more than a given model returns.
        examples: Batches of inputs to check an engine on. The first, of two or more, is traced.
        size_multiple: If set, the first input's height and width are free, in these steps.
    """

    inputs: Mapping[str, Port]
    outputs: Mapping[str, Port]
    examples: Sequence[tuple[Tensor, ...]]
    size_multiple: int | None = None


class _Infer(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> Outputs:
        return self.model.infer(*inputs)


@dataclass(frozen=True)
class Graph:
    """`model` is a module in eval mode whose `infer` maps the inputs to named outputs, and whose `run` calls that."""

    model: Any
    interface: Interface

    @cached_property
    def expected(self) -> list[Outputs]:
        """What PyTorch answers to each example."""
        return [self.model.run(*inputs) for inputs in self.interface.examples]

    def layout(self) -> dict[str, dict[str, str]]:
        return {
            "inputs": {name: port.layout for name, port in self.interface.inputs.items()},
            "outputs": {name: self.interface.outputs[name].layout for name in self.expected[0]},
        }

    def check(self, engine: Engine, reduced_precision: bool = False) -> None:
        """Raise unless the engine answers the examples as PyTorch does. A rare tie may fall either way."""
        slack, most_off = (20, 0.1) if reduced_precision else (1, 0.005)
        for inputs, expected in zip(self.interface.examples, self.expected, strict=True):
            answers = engine(*inputs)
            for name, wanted in expected.items():
                if name not in answers or answers[name].shape != wanted.shape:
                    raise ExportError(f"The output {name!r} is missing or is not {tuple(wanted.shape)}.")
                port = self.interface.outputs[name]
                errors = (answers[name].cpu().double() - wanted.cpu().double()).abs()
                if port.trusted_by:
                    errors = errors[expected[port.trusted_by].cpu() > _TRUSTED_SCORE]
                if (~(errors <= slack * port.tolerance)).sum() > most_off * errors.numel():
                    raise ExportError(f"The output {name!r} differs from PyTorch's by up to {errors.max():.3g}.")

    def to_program(self) -> torch.export.ExportedProgram:
        from torch.export import Dim
        from torch.fx.experimental import _config as symbolic

        batch = Dim("batch")
        axes: list[dict[int, Any]] = [{0: batch} for _ in self.interface.inputs]
        if step := self.interface.size_multiple:
            axes[0] |= {axis: step * Dim(name, max=_LONGEST_SIDE // step) for axis, name in ((1, "h"), (2, "w"))}
        # Without the two switches, the graph would be for sizes that are like the example's in being 1 or not.
        with _exporting(), symbolic.patch(backed_size_oblivious=True):  # type: ignore[attr-defined]
            program = torch.export.export(
                _Infer(self.model).eval(),
                self.interface.examples[0],
                dynamic_shapes=(tuple(axes),),
                prefer_deferred_runtime_asserts_over_guards=True,
            )
        for module in program.graph_module.modules():
            for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ():
                node.meta.pop("stack_trace", None)  # it names folders of this computer
        program.example_inputs = None
        return program

    def to_onnx(self) -> bytes:
        import_onnxruntime()  # the exporter may import it too
        program, names = self.to_program(), self.layout()
        with _exporting():
            exported = torch.onnx.export(
                program, input_names=[*names["inputs"]], output_names=[*names["outputs"]], verbose=False
            )
        assert exported is not None
        graph = exported.model.graph
        for node in graph.all_nodes():
            node.metadata_props.clear()
        graph.metadata_props.clear()
        for value in graph.inputs:
            assert value.shape is not None
            value.shape = value.shape.copy()
            for axis, name in enumerate(FREE_AXES if self.interface.size_multiple else FREE_AXES[:1]):
                value.shape[axis] = name
        return exported.model_proto.SerializeToString()


@contextmanager
def _exporting() -> Iterator[None]:
    """The exporters fail with errors of many types, and chatter about their own insides."""
    loggers = {logger: logger.level for logger in map(logging.getLogger, ("torch.onnx", "onnxscript", "onnx_ir"))}
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            yield
    except Exception as error:
        raise ExportError(f"PyTorch could not export the network: {str(error).strip().splitlines()[0]}") from error
    finally:
        for logger, level in loggers.items():
            logger.setLevel(level)
