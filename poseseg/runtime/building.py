"""From a graph to a checked engine, by way of a cache of exported graphs."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from torch import nn

from poseseg.errors import ExportError
from poseseg.files import replacing
from poseseg.runtime.cuda import CudaEngine
from poseseg.runtime.engines import ENGINES, CpuEngine
from poseseg.runtime.graph import Graph

# Rises whenever a task's `infer` changes.
_GRAPH_VERSION = 1
_MOST_CACHED = 16


def cache_key(network: nn.Module, settings: Mapping[str, Any]) -> str:
    """Names the graph of these layers, weights and settings."""
    # A layer that is being written in a notebook changes its code under one name.
    code = {type(layer).forward.__code__ for layer in network.modules() if hasattr(type(layer).forward, "__code__")}
    logic = sorted(f"{c.co_code.hex()}{c.co_names}{[n for n in c.co_consts if type(n) in (int, float)]}" for c in code)
    digest = hashlib.sha256(
        json.dumps([_GRAPH_VERSION, repr(network), logic, settings], sort_keys=True, default=str).encode()
    )
    for tensor in network.state_dict().values():
        digest.update(tensor.float().cpu().contiguous().numpy().data)
    return digest.hexdigest()[:32]


def checked_engine(
    graph: Graph, exported: bytes, runtime: str, reduced_precision: bool, weights: bytes = b""
) -> CpuEngine:
    """In reduced precision if that is wanted and agrees with PyTorch."""
    try:
        engine = ENGINES[runtime](exported, reduced_precision, weights)
        graph.check(engine, engine.precision != "float32")
        return engine
    except ImportError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no narrower base
        if reduced_precision:
            return checked_engine(graph, exported, runtime, False, weights)
        raise ExportError(f"{runtime} does not run this network as PyTorch does: {error}") from error


def cached_engine(graph: Graph, entry: Path, runtime: str, reduced_precision: bool) -> CpuEngine:
    """An entry that is absent, damaged or out of date is made anew. A cache that cannot be written is done without."""
    try:
        engine = checked_engine(graph, entry.read_bytes(), runtime, reduced_precision)
    except (OSError, ExportError):
        engine = checked_engine(graph, graph.to_onnx(), runtime, reduced_precision)
        with suppress(OSError), replacing(entry) as temporary:
            temporary.write_bytes(engine.graph)
    with suppress(OSError):
        entry.touch()
        for unused in sorted(entry.parent.glob("*.onnx"), key=lambda path: -path.stat().st_mtime)[_MOST_CACHED:]:
            unused.unlink()
    return engine


def cuda_engine(graph: Graph, reduced_precision: bool) -> CudaEngine:
    engine = CudaEngine(graph.model, reduced_precision)
    try:
        for _ in range(4):  # the last rounds are replays
            graph.check(engine, reduced_precision=True)  # TF32 is not full precision either
    except (ExportError, RuntimeError) as error:
        if reduced_precision:
            return cuda_engine(graph, reduced_precision=False)
        raise ExportError(f"CUDA graphs do not run this network as PyTorch does: {error}") from error
    return engine
