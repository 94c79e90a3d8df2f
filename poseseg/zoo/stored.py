"""A model at rest: a weights folder, a Lightning checkpoint or an export, and how to find and read each."""

import hashlib
import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from poseseg import limits
from poseseg.errors import DataError, WeightsError, warn
from poseseg.files import PathLike, read_json, replacing, sha256, write_json
from poseseg.runtime import exports
from poseseg.runtime.graph import Engine
from poseseg.zoo import hub
from poseseg.zoo.archives import opening_torch_file
from poseseg.zoo.registry import BUNDLED_FOLDER, WEIGHTS

FORMAT_VERSION = 1
CONFIG, TENSORS, CARD = "config.json", "model.safetensors", "README.md"
CHECKPOINT_KEY = "poseseg"
_FILES = (".ckpt", *exports.SUFFIXES)
_STAGED_CONFIG = ".config.staged.json"
_SIZES = {"input_size", "image_size", "frames"}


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
    if not isinstance(header.get("sha256", {}), dict) or not isinstance(header.get("card", ""), str):
        raise WeightsError(f"{where}: sha256 or card is damaged. Copy or download it again.")
    try:
        _check_arguments(header["arguments"])
    except DataError as error:
        raise WeightsError(f"{where}: arguments: {error}") from error
    return header


def _check_arguments(arguments: dict[str, Any]) -> None:
    """What a constructor would spend memory on before any tensor could contradict it."""
    for key, argument in arguments.items():
        for value in limits.nested_values(argument, limits.MAX_VALUES):
            if key in _SIZES and isinstance(value, int | float) and value > limits.MAX_INPUT_SIDE:
                raise DataError(f"{key} is over the limit of {limits.MAX_INPUT_SIDE}. Correct it.")


def _header_of(config: Path) -> dict[str, Any]:
    return check_header(read_json(config), config)


def _config_of(folder: Path) -> Path:
    """The one that belongs to the tensors. A save that was killed between its renames leaves it under another name."""
    staged, tensors = folder / _STAGED_CONFIG, folder / TENSORS
    if staged.is_file() and tensors.is_file() and _header_of(staged).get("sha256", {}).get(TENSORS) == sha256(tensors):
        return staged
    return folder / CONFIG


def read_folder(folder: Path, name: str) -> Stored:
    if not (config := _config_of(folder)).is_file():
        raise WeightsError(f"{folder} has no {CONFIG}. A weights folder is what save_pretrained writes.")
    header, tensors, card = _header_of(config), folder / TENSORS, folder / CARD
    if not tensors.is_file() or sha256(tensors) != header.get("sha256", {}).get(TENSORS):
        raise WeightsError(f"{tensors} is missing or fails its checksum in {CONFIG}. Copy or download it again.")
    try:
        state = safetensors.torch.load_file(tensors)
    except safetensors.SafetensorError as error:
        raise WeightsError(f"{tensors} is damaged ({error}). Copy or download it again.") from error
    text = card.read_text(encoding="utf-8-sig", errors="replace") if card.is_file() else ""
    return Stored(header["model"], header["arguments"], state, text, name)


def write_folder(stored: Stored, folder: Path, half: bool = False) -> None:
    """At every moment the folder opens as the old or the new weights. Nothing that a person wrote is replaced."""
    if (config := _config_of(folder)).name == _STAGED_CONFIG:
        config = config.replace(folder / CONFIG)
    written = _header_of(config).get("sha256", {}) if config.exists() else {}
    state = {key: tensor.detach().cpu().contiguous() for key, tensor in stored.state.items()}
    if half:  # vectors are small, and a variance can lie outside half precision's range
        state = {key: tensor.half() if tensor.ndim > 1 else tensor for key, tensor in state.items()}
    contents = {CARD: stored.card.encode(), TENSORS: safetensors.torch.save(state)}
    if (folder / CARD).exists() and sha256(folder / CARD) != written.get(CARD):
        warn(f"Kept {folder / CARD}, which was written or edited by hand. Delete it to get a new model card.")
        del contents[CARD]
    with ExitStack() as stack:  # the tensors, which come last, are renamed first
        for name, content in contents.items():
            stack.enter_context(replacing(folder / name)).write_bytes(content)
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in reversed(contents.items())}
        write_json(folder / _STAGED_CONFIG, stored.header() | {"sha256": checksums}, indent=1)
    (folder / _STAGED_CONFIG).replace(config)


def detector_beside(export: Path) -> Path:
    return export.with_name(f"{export.stem}.detector{export.suffix}")


def read_export(path: Path) -> Stored:
    header, state, engine = exports.read_export(path)
    header, detector = check_header(header, path), detector_beside(path.absolute())
    beside = detector if header.get("detector_beside") and detector.is_file() else None
    return Stored(header["model"], header["arguments"], state, header.get("card", ""), path.name, engine, beside)


def read_checkpoint(path: Path) -> Stored:
    with opening_torch_file(path):
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        header = check_header(checkpoint.get(CHECKPOINT_KEY) if isinstance(checkpoint, dict) else None, path)
        state = {
            key.removeprefix("network."): tensor.detach()
            for key, tensor in checkpoint["state_dict"].items()
            if key.startswith("network.")
        }
    return Stored(header["model"], header["arguments"], state, header.get("card", ""), path.name)
