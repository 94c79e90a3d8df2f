"""ONNX Runtime and OpenVINO both report their use to their makers by default. Here they are imported not to."""

import os
import sys
from functools import cache
from importlib.util import find_spec
from typing import Any

from poseseg.errors import MissingExtraError


def has_openvino() -> bool:
    return find_spec("openvino") is not None


def fastest_runtime() -> str:
    return "openvino" if has_openvino() else "onnxruntime"


def import_onnxruntime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # its only complete switch, and read just once
    import onnxruntime

    return onnxruntime


@cache
def openvino_core() -> Any:
    """One for the process: after cores have been freed in another order than they were made, a signal crashes it."""
    return import_openvino().Core()


def import_openvino() -> Any:
    if not has_openvino():
        raise MissingExtraError("OpenVINO is an extra: pip install 'poseseg[openvino]'")
    # It sends an event as it is imported, unless its telemetry package seems to be absent.
    hidden = sys.modules.setdefault("openvino_telemetry", None) is None  # type: ignore[arg-type]
    try:
        import openvino
    finally:
        if hidden:
            sys.modules.pop("openvino_telemetry", None)
    return openvino
