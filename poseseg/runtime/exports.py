"""Exported files: ONNX, OpenVINO's XML and torch.export's archive, each with a header of JSON inside."""

import json
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor

from poseseg.errors import WeightsError
from poseseg.files import replacing
from poseseg.runtime.engines import CpuEngine, OnnxEngine, OpenVINOEngine
from poseseg.runtime.graph import Graph
from poseseg.runtime.libraries import import_openvino, openvino_core

SUFFIXES = (".onnx", ".xml", ".pt2")
HEADER_KEY = "poseseg"
_ARCHIVE_HEADER, _ARCHIVE_TENSORS = "/poseseg/header.json", "/poseseg/model.safetensors"


class Export(NamedTuple):
    """A file has either tensors from which to rebuild its model, or an engine."""

    header: Any
    state: dict[str, Tensor]
    engine: CpuEngine | None


def write_onnx(exported: bytes, header: Mapping[str, Any], path: Path) -> None:
    import onnx

    model = onnx.load_from_string(exported)
    onnx.helper.set_model_props(model, {HEADER_KEY: json.dumps(header)})
    with replacing(path) as temporary:
        temporary.write_bytes(model.SerializeToString())


def write_openvino(exported: bytes, header: Mapping[str, Any], path: Path, graph: Graph | None) -> None:
    """Also writes the weights, as .bin. They are checked against `graph` before they replace anything."""
    openvino = import_openvino()
    model = openvino_core().read_model(exported, b"")
    model.set_rt_info(json.dumps(header), HEADER_KEY)
    with tempfile.TemporaryDirectory() as folder:
        openvino.save_model(model, Path(folder, "model.xml"), compress_to_fp16=False)
        layers, weights = (Path(folder, name).read_bytes() for name in ("model.xml", "model.bin"))
    if graph:
        graph.check(OpenVINOEngine(layers, weights=weights))
    with replacing(path) as layers_file, replacing(path.with_suffix(".bin")) as weights_file:
        layers_file.write_bytes(layers)
        weights_file.write_bytes(weights)


def write_program(graph: Graph, header: Mapping[str, Any], state: Mapping[str, Tensor], path: Path) -> None:
    """`torch.export.load` may unpickle, so the archive also gets the plain tensors, for `read_export` to open."""
    with replacing(path) as temporary:
        with temporary.open("wb") as file:
            torch.export.save(graph.to_program(), file)
        with zipfile.ZipFile(temporary, "a") as archive:
            root = archive.namelist()[0].partition("/")[0]
            archive.writestr(root + _ARCHIVE_HEADER, json.dumps(header))
            tensors = {key: tensor.cpu().contiguous() for key, tensor in state.items()}
            archive.writestr(root + _ARCHIVE_TENSORS, safetensors.torch.save(tensors))
        with torch.no_grad():
            graph.check(torch.export.load(temporary).module())


def read_export(path: Path) -> Export:
    """Graphs run in full precision, in which they were checked."""
    try:
        return {".onnx": _read_onnx, ".xml": _read_openvino, ".pt2": _read_program}[path.suffix.lower()](path)
    except (ImportError, OSError):
        raise
    except Exception as error:  # the parsers' errors have no narrower base
        raise WeightsError(f"{path} is damaged, or was not written by poseseg's export. Export it again.") from error


def _read_onnx(path: Path) -> Export:
    import onnx
    from onnx.external_data_helper import _get_all_tensors, uses_external_data

    model = onnx.load_from_string(exported := path.read_bytes())
    if any(map(uses_external_data, _get_all_tensors(model))):
        raise ValueError("It names other files.")
    header = json.loads({entry.key: entry.value for entry in model.metadata_props}[HEADER_KEY])
    return Export(header, {}, OnnxEngine(exported))


def _read_openvino(path: Path) -> Export:
    layers, weights = path.read_bytes(), path.with_suffix(".bin").read_bytes()
    header = openvino_core().read_model(layers, weights).get_rt_info(HEADER_KEY).astype(str)
    return Export(json.loads(header), {}, OpenVINOEngine(layers, weights=weights))


def _read_program(path: Path) -> Export:
    with zipfile.ZipFile(path) as archive:
        root = archive.namelist()[0].partition("/")[0]
        if any(entry.file_size > path.stat().st_size for entry in archive.infolist()):
            raise ValueError("It is compressed.")
        header, tensors = (archive.read(root + name) for name in (_ARCHIVE_HEADER, _ARCHIVE_TENSORS))
    return Export(json.loads(header), safetensors.torch.load(tensors), None)
