"""Latency, throughput, time by stage and memory of any model."""

import copy
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from poseseg.media import read_image
from poseseg.runtime.engines import CALLS_TO_SPECIALISE

_WINDOWS_AT_ONCE = 16


def measure(model: Any, photos: Sequence[Path], seconds: float) -> dict[str, float]:
    """From file to result, going round the photos. An action model gets one made-up clip in their place.

    Latency is of one call for each item, and the stages add up to its mean. Throughput is of one call for many.
    """
    spent, model = Counter[str](), copy.copy(model)
    model.run = _timed(model.run, spent, "network", model.device)
    one, many = (_photo_jobs if hasattr(model, "predict_each") else _action_jobs)(model, photos, spent)
    for job in (one, many):
        _times(islice(job, 2 * CALLS_TO_SPECIALISE), 4 * seconds)
    spent.clear()
    calls = 1e3 * _times(one, seconds)
    stages = {f"{stage}_ms": 1e3 * total / len(calls) for stage, total in spent.items()}
    return {
        "median_latency_ms": np.median(calls),
        "95th_percentile_ms": np.percentile(calls, 95),
        "mean_latency_ms": calls.mean(),
        **stages,
        "before_and_after_ms": calls.mean() - sum(stages.values()),
        "items_a_second": 1 / _times(many, seconds).mean(),
        **peak_memory(),
    }


def _photo_jobs(model: Any, photos: Sequence[Path], spent: Counter[str]) -> tuple[Iterator[Any], Iterator[Any]]:
    options, read = {}, _timed(read_image, spent, "reading", model.device)
    if hasattr(model, "input_size"):
        options["detector"] = detector = copy.copy(model.detector)
        detector.predict_batch = _timed(detector.predict_batch, spent, "detector", model.device)
    one = (model.predict_batch([read(photo)], **options) for photo in cycle(photos))
    return one, model.predict_each(cycle(photos), **options)


def _action_jobs(model: Any, photos: Sequence[Path], spent: Counter[str]) -> tuple[Iterator[Any], Iterator[Any]]:
    clip = np.random.default_rng(0).uniform(0, 100, (round(30 * model.codec.seconds), len(model.skeleton), 2))
    windows = [model.interface().examples[0][0][0].numpy()] * _WINDOWS_AT_ONCE
    return map(model.predict, cycle([clip])), (one for batch in cycle([windows]) for one in model.classify(batch))


def _timed(function: Callable[..., Any], spent: Any, stage: str, device: torch.device) -> Callable[..., Any]:
    def timed(*arguments: Any, **options: Any) -> Any:
        start = time.perf_counter()
        result = function(*arguments, **options)
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        spent[stage] += time.perf_counter() - start
        return result

    return timed


def _times(job: Iterator[Any], seconds: float) -> np.ndarray:
    """Of each item, until the time is spent."""
    stamps = [time.perf_counter()]
    for _ in job:
        stamps.append(time.perf_counter())
        if stamps[-1] - stamps[0] > seconds:
            break
    return np.diff(stamps)


def peak_memory() -> dict[str, float]:
    """Of this process so far, in megabytes. Windows does not say."""
    peaks = {"peak_GPU_memory_MB": torch.cuda.max_memory_reserved() / 1e6} if torch.cuda.is_initialized() else {}
    if sys.platform == "win32":
        return peaks
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return {"peak_memory_MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6} | peaks
