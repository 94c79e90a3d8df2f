"""A model at rest: a weights folder, a Lightning checkpoint or an export, and how to find and read each."""

import pickle
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from poseseg.errors import WeightsError, warn
from poseseg.files import PathLike, read_json, replacing, sha256, write_json
from poseseg.runtime import exports
from poseseg.runtime.graph import Engine
from poseseg.zoo import hub
from poseseg.zoo.registry import BUNDLED_FOLDER, WEIGHTS

FORMAT_VERSION = 1
CONFIG, TENSORS, CARD = "config.json", "model.safetensors", "README.md"
CHECKPOINT_KEY = "poseseg"
_FILES = (".ckpt", *exports.SUFFIXES)


@dataclass(frozen=True)
class Stored:
    """A class name, its JSON-plain constructor arguments, its network's tensors and its card."""

    model: str
    arguments: dict[str, Any]
    state: dict[str, Tensor]
    card: str = ""
    name: str = ""
    engine: Engine | None = None  # of an exported graph, which has it in place of tensors
    exported_detector: Path | None = None

    def header(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "model": self.model, "arguments": self.arguments}


def open_stored(source: PathLike, revision: str | None = None) -> Stored:
    """Read a zoo name, a folder, a checkpoint file or a Hub id, tried in that order."""
    path = Path(source).expanduser()
    if isinstance(source, str) and source in WEIGHTS:
        if (path / CONFIG).exists():
            raise WeightsError(f"{source!r} is both a zoo name and a folder here. Write './{source}' for the folder.")
        pinned = WEIGHTS[source].hub
        return read_folder(_download(*pinned) if pinned else BUNDLED_FOLDER / source, source)
    if path.is_dir():
        return _from_transformers(path, str(path), None) or read_folder(path, path.resolve().name)
    if path.is_file() and path.suffix.lower() in exports.SUFFIXES:
        return read_export(path)
    if path.is_file():
        return read_folder(path.parent, path.parent.name) if path.name in (CONFIG, TENSORS) else read_checkpoint(path)
    if isinstance(source, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) and path.suffix not in _FILES:
        folder = hub.download(source, revision, [CONFIG])
        # The folder is named after the commit, so both downloads are of one state of the repository.
        return _from_transformers(folder, source, revision) or read_folder(_download(source, folder.name), source)
    raise WeightsError(f"{str(source)!r} is no file, folder or Hub id (owner/name), nor a zoo name: {list(WEIGHTS)}.")


def _from_transformers(folder: Path, source: str, revision: str | None) -> Stored | None:
    """If the folder is one of transformers': the class that reads it for itself."""
    config = read_json(folder / CONFIG) if (folder / CONFIG).is_file() else None
    if not isinstance(config, dict) or "model_type" not in config:
        return None
    if config["model_type"] != "vitpose" and "ForObjectDetection" not in str(config.get("architectures")):
        raise WeightsError(
            f"{source} holds a {config['model_type']} model. Of transformers, detectors and ViTPose open."
        )
    model = "ViTPose" if config["model_type"] == "vitpose" else "HubDetector"
    return Stored(model, {"source": source, "revision": revision}, {}, name=source)


def _download(repo_id: str, revision: str | None) -> Path:
    return hub.download(repo_id, revision, [CONFIG, TENSORS, CARD])


def check_header(header: Any, where: PathLike) -> dict[str, Any]:
    """The one place where stored headers are read, and so where an old format version would be migrated."""
    kinds = {"format_version": int, "model": str, "arguments": dict}
    if not isinstance(header, dict) or not all(isinstance(header.get(key), kind) for key, kind in kinds.items()):
        raise WeightsError(
            f"{where} was not written by poseseg: it lacks {', '.join(kinds)}. "
            "For an official HRNet or mmpose checkpoint, use HRNetPose.import_checkpoint."
        )
    if header["format_version"] > FORMAT_VERSION:
        raise WeightsError(f"{where} has format version {header['format_version']}. Upgrade poseseg to open it.")
    return header


def read_folder(folder: Path, name: str) -> Stored:
    if not (folder / CONFIG).is_file():
        raise WeightsError(f"{folder} has no {CONFIG}. A weights folder is what save_pretrained writes.")
    header = check_header(read_json(folder / CONFIG), folder / CONFIG)
    tensors, card = folder / TENSORS, folder / CARD
    if not tensors.is_file() or sha256(tensors) != header.get("sha256", {}).get(TENSORS):
        raise WeightsError(f"{tensors} is missing or fails its checksum in {CONFIG}. Copy or download it again.")
    text = card.read_text(encoding="utf-8-sig", errors="replace") if card.is_file() else ""
    return Stored(header["model"], header["arguments"], safetensors.torch.load_file(tensors), text, name)


def write_folder(stored: Stored, folder: Path, half: bool = False) -> None:
    """Nothing is replaced until all three files are complete, and nothing that a person wrote is replaced at all."""
    previous = read_json(folder / CONFIG) if (folder / CONFIG).exists() else None
    written = {} if previous is None else check_header(previous, folder / CONFIG).get("sha256", {})
    state = {key: tensor.detach().cpu().contiguous() for key, tensor in stored.state.items()}
    if half:  # vectors are small, and a variance can lie outside half precision's range
        state = {key: tensor.half() if tensor.ndim > 1 else tensor for key, tensor in state.items()}
    writers: dict[str, Callable[[Path], object]] = {
        TENSORS: lambda path: path.write_bytes(safetensors.torch.save(state)),
        CARD: lambda path: path.write_bytes(stored.card.encode()),
    }
    if (folder / CARD).exists() and sha256(folder / CARD) != written.get(CARD):
        warn(f"Kept {folder / CARD}, which was written or edited by hand. Delete it to get a new model card.")
        del writers[CARD]
    with ExitStack() as stack:
        temporary = {name: stack.enter_context(replacing(folder / name)) for name in (CONFIG, *writers)}
        for name, write in writers.items():
            write(temporary[name])
        checksums = {name: sha256(temporary[name]) for name in writers}
        write_json(temporary[CONFIG], stored.header() | {"sha256": checksums}, indent=1)


def detector_beside(export: Path) -> Path:
    return export.with_name(f"{export.stem}.detector{export.suffix}")


def read_export(path: Path) -> Stored:
    header, state, engine = exports.read_export(path)
    header, detector = check_header(header, path), detector_beside(path.absolute())
    beside = detector if header["arguments"].get("detector") and detector.is_file() else None
    return Stored(header["model"], header["arguments"], state, header.get("card", ""), path.name, engine, beside)


def read_checkpoint(path: Path) -> Stored:
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise WeightsError(
            f"{path} was refused: it is not plain tensors and values, and opening more could run code. "
            "For an mmpose checkpoint, use HRNetPose.import_checkpoint."
        ) from error
    except (RuntimeError, EOFError, OSError, KeyError, IndexError) as error:
        raise WeightsError(f"{path} is damaged or is not a checkpoint. Copy or download it again.") from error
    header = check_header(checkpoint.get(CHECKPOINT_KEY) if isinstance(checkpoint, dict) else None, path)
    state = {
        key.removeprefix("network."): tensor
        for key, tensor in checkpoint["state_dict"].items()
        if key.startswith("network.")
    }
    return Stored(header["model"], header["arguments"], state, header.get("card", ""), path.name)
