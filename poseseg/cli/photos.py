"""What the verbs that run a model over photos share."""

import argparse
from collections.abc import Iterator
from typing import Any, TypeVar

from poseseg import load

Item = TypeVar("Item")


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-m", "--model", default="ghrcpn_s", help="zoo name, Hub id, folder or checkpoint")
    parser.add_argument("--score_threshold", "--score-threshold", type=float, help="the least score of a box")
    parser.add_argument("--flip_test", "--flip-test", action="store_true", help="top-down: more accurate, half as fast")
    parser.add_argument("--looks", type=int, choices=(1, 2), help="hands: 1 is coarser and faster; default: 2")
    parser.add_argument("--device", help="default: cuda if there is one, otherwise cpu")


def chosen_model(options: argparse.Namespace) -> tuple[Any, dict[str, Any]]:
    """The model on its device, and the keywords for its `predict`."""
    import torch

    model = load(options.model).to(options.device or ("cuda" if torch.cuda.is_available() else "cpu"))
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


def with_progress(items: Iterator[Item], total: int | None, title: str) -> Iterator[Item]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    yield from track(items, title, total, console=console, transient=True, disable=not console.is_terminal)
