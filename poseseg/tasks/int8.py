"""Trying int8, and keeping it only where the user's own photos show that it pays."""

import copy
import os
import time
from collections.abc import Sequence
from typing import Any

from lightning.pytorch.utilities import rank_zero_info
from torch import Tensor

from poseseg.data import Sample
from poseseg.data.datasets import Photos
from poseseg.errors import DataError, warn
from poseseg.runtime.engines import CpuEngine
from poseseg.runtime.graph import Outputs
from poseseg.runtime.int8 import quantize

_MOST_LOST = 0.01
_LEAST_SPEEDUP = 1.05
_CALIBRATION_PHOTOS = 32


def try_int8(fast: Any, data: Any) -> Any:
    """A copy of an optimized model in int8; or with a warning, the model as it is."""
    engine = fast.engine
    if not isinstance(engine, CpuEngine):
        raise ValueError(f"int8_data needs ONNX Runtime or OpenVINO, on a CPU. The model is {fast!r}.")
    data = fast.datamodule_class(data) if isinstance(data, str | os.PathLike) else data
    if not (data.train_set and data.val_set):
        raise DataError(f"{data.path}: int8 takes its ranges from training photos, and is judged on validation photos.")
    batches: list[tuple[Tensor, ...]] = []

    def recording(*inputs: Tensor) -> Outputs:
        batches.append(inputs)
        return engine(*inputs)

    training = data.train_set.samples
    _score(_with(fast, recording), training[:: max(1, len(training) // _CALIBRATION_PHOTOS)][:_CALIBRATION_PHOTOS])
    small = type(engine)(quantize(engine.graph, batches, engine.runtime), engine.reduced_precision)
    # An exported file's engine is in full precision, and is what the loss is counted from.
    exact = type(engine)(engine.graph) if engine.reduced_precision else engine
    (name, before), (_, after) = (_score(_with(fast, one), data.val_set.samples) for one in (exact, small))
    seconds = [[_seconds(one, batches[0]) for one in (engine, small)] for _ in range(15)]
    speedup = min(old for old, _ in seconds) / min(new for _, new in seconds)
    verdict = f"int8 takes {name} from {100 * before:.1f} to {100 * after:.1f}, at {speedup:.2f} times the speed"
    if before - after <= _MOST_LOST < before and speedup >= _LEAST_SPEEDUP:
        rank_zero_info(f"{verdict}, and is used.")
        return _with(fast, small)
    warn(f"{verdict}, and is not used.")
    return fast


def _with(model: Any, engine: Any) -> Any:
    twin = copy.copy(model)
    twin.engine = engine
    return twin


def _score(model: Any, samples: Sequence[Sample]) -> tuple[str, float]:
    report, photos = model.new_report(samples, thorough=False), Photos(samples)
    for index in range(len(photos)):
        report.update([photos[index]])
    scores = report.compute()
    name = "mIoU" if "mIoU" in scores else "AP"
    return name, scores[name]


def _seconds(engine: CpuEngine, inputs: tuple[Tensor, ...]) -> float:
    start = time.perf_counter()
    engine(*(tensor[:1] for tensor in inputs))
    return time.perf_counter() - start
