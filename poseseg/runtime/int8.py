"""Eight-bit weights and activations for an ONNX graph."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from torch import Tensor

from poseseg.runtime.libraries import import_onnxruntime


def quantize(exported: bytes, batches: Sequence[tuple[Tensor, ...]], runtime: str) -> bytes:
    """The convolutions in int8, with ranges that fit the `batches` of inputs. The output layers stay as they are."""
    import_onnxruntime()
    import onnx
    from onnxruntime.quantization import QuantType, quantize_static

    model = onnx.load_from_string(exported)
    names = [port.name for port in model.graph.input]
    feeds = (
        {name: tensor[i : i + 1].numpy() for name, tensor in zip(names, batch, strict=True)}
        for batch in batches
        for i in range(len(batch[0]))
    )
    root = logging.getLogger()
    root.addHandler(silence := logging.NullHandler())  # or its advice would set up the user's logging
    try:
        with tempfile.TemporaryDirectory() as folder:
            quantize_static(
                model,
                path := Path(folder, "int8.onnx"),
                SimpleNamespace(get_next=lambda: next(feeds, None)),
                op_types_to_quantize=["Conv"],
                nodes_to_quantize=_inner_convolutions(model.graph),
                per_channel=True,
                activation_type=QuantType.QUInt8,
                # OpenVINO passes a convolution's sums on unrounded. ONNX Runtime has no kernel for that.
                extra_options={"OpTypesToExcludeOutputQuantization": ["Conv"] if runtime == "openvino" else []},
            )
            return path.read_bytes()
    finally:
        root.removeHandler(silence)


def _inner_convolutions(graph: Any) -> list[str]:
    """Those that lead to another, and that are not depthwise: these lose much and gain little."""
    names, before_a_convolution = [], set[str]()
    for node in reversed(graph.node):
        is_inner = not before_a_convolution.isdisjoint(node.output)
        if is_inner or node.op_type == "Conv":
            before_a_convolution.update(node.input)
        if is_inner and node.op_type == "Conv" and all(a.i == 1 for a in node.attribute if a.name == "group"):
            names.append(node.name)
    return names
