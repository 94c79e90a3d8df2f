"""`poseseg VERB`. Each verb is a module with `main(arguments)`, imported only when it is called."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from poseseg import __version__
from poseseg.errors import MissingExtraError, PosesegWarning, TrainingError

VERBS = {
    "demo": "draw poses on a bundled photo",
    "models": "list the pretrained weights",
    "predict": "run a model on photos or videos",
    "fit": "train or fine-tune a model",
    "validate": "score a model on labelled data",
    "inspect": "report what a data set holds and what is wrong with it",
    "label": "pre-label photos or video frames for correction in Labelme",
    "monitor": "watch a video, webcam or stream for unsafe behaviour",
    "export": "write a model as ONNX, OpenVINO or torch.export, checked against PyTorch",
    "benchmark": "time a model, stage by stage, and measure its memory",
    "publish": "upload weights to the Hugging Face Hub",
}


def verb_parser(verb: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(f"poseseg {verb}", description=f"{VERBS[verb][0].upper()}{VERBS[verb][1:]}.")


def add_runtime_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="default: cuda if there is one, otherwise cpu")
    parser.add_argument(
        "--runtime",
        choices=("auto", "openvino", "onnxruntime", "torch"),
        help="auto is the fastest installed; default: that, unless building its engine would cost more than the job",
    )


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0, or 1 when something could not be done."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    parser = argparse.ArgumentParser("poseseg", description="Models that see people. Try: poseseg demo")
    parser.add_argument("--version", action="version", version=__version__)
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")
    for name, summary in VERBS.items():
        verbs.add_parser(name, help=summary)
    verb = parser.parse_args(words[:1] or ["--help"]).verb

    with warnings.catch_warnings():
        warnings.simplefilter("default", PosesegWarning)
        warnings.filterwarnings("ignore", ".*LeafSpec|.*tensorboardX")  # about Lightning itself, and not the job
        default_display = warnings.showwarning

        def display(message: Any, category: type[Warning], *details: Any) -> None:
            if issubclass(category, PosesegWarning):
                print(f"warning: {message}", file=sys.stderr)
            else:
                default_display(message, category, *details)

        warnings.showwarning = display  # type: ignore[assignment]
        try:
            return import_module(f"poseseg.cli.{verb}").main(words[1:]) or 0
        except (ValueError, OSError, TrainingError, MissingExtraError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 1
