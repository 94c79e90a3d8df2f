"""What the verbs that run a model over photos share."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from poseseg import load
from poseseg.cli import add_runtime_arguments

Item = TypeVar("Item")


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-m", "--model", default="ghrcpn_s", help="zoo name, Hub id, folder, checkpoint or export")
    parser.add_argument("--score_threshold", "--score-threshold", type=float, help="the least score of a box")
    parser.add_argument("--flip_test", "--flip-test", action="store_true", help="top-down: more accurate, half as fast")
    parser.add_argument("--looks", type=int, choices=(1, 2), help="hands: 1 is coarser and faster; default: 2")
    add_runtime_arguments(parser)


def chosen_model(options: argparse.Namespace) -> tuple[Any, dict[str, Any]]:
    """The model on its device, and the keywords for its `predict`."""
    from poseseg.tasks.deployable import default_device

    model = load(options.model).to(options.device or default_device())
    if options.flip_test and "flip_test" not in model.hparams:
        raise ValueError(f"--flip_test is for top-down pose models, which {options.model} is not.")
    if not hasattr(model, "predict_batch"):
        raise ValueError(f"{options.model} does not read images. For actions, use: poseseg monitor VIDEO")
    if options.looks and "close_ups" not in model.hparams:
        raise ValueError(f"--looks is for CornerNetSaccade, which {options.model} is not.")
    keywords = {
        "score_threshold": options.score_threshold,
        "flip_test": options.flip_test or None,
        "looks": options.looks,
    }
    return model, {name: value for name, value in keywords.items() if value is not None}


def sped_up(model: Any, runtime: str | None, paths: Sequence[Path], every: float = 0.0) -> Any:
    """On the runtime that was asked for, or else on the one that suits these photos and videos."""
    from poseseg.media.video import VIDEO_SUFFIXES, rough_frame_count

    if runtime:
        return model.optimize(runtime)
    return model.optimize_for(
        sum(rough_frame_count(p, every) if p.suffix.lower() in VIDEO_SUFFIXES else 1 for p in paths)
    )


def with_progress(items: Iterator[Item], total: int | None, title: str) -> Iterator[Item]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    yield from track(items, title, total, console=console, transient=True, disable=not console.is_terminal)
