"""Reading JSON with errors that name the file, and writing files whole or not at all."""

import hashlib
import json
import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from poseseg.errors import DataError

PathLike = str | os.PathLike[str]
# Eileen Collins, by NASA; public domain. From scikit-image's sample data.
PHOTO = Path(__file__).with_name("media") / "astronaut.jpg"


def read_json(path: Path) -> Any:
    """Parse a JSON file in UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""
    try:
        return json.loads(path.read_bytes())
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: the encoding is not UTF-8 (byte {error.start}). Save it again as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path}: not valid JSON ({error}). Was the file cut short or edited by hand?") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` once the block has finished without an error."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "poseseg", name)


def empty_folder(path: PathLike) -> Path:
    """Create a folder, or make sure that it holds nothing yet."""
    target = Path(path).expanduser().absolute()
    if target.exists() and any(target.iterdir()):
        raise FileExistsError(f"{target} is not empty, and nothing in it is overwritten. Choose a new folder.")
    target.mkdir(parents=True, exist_ok=True)
    return target


@contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """Yield a temporary folder whose content becomes that of `path`, which must not hold anything yet."""
    target = empty_folder(path)
    with tempfile.TemporaryDirectory(dir=target, prefix=".") as staging:
        yield Path(staging)
        for entry in Path(staging).iterdir():
            entry.rename(target / entry.name)


def distinct_names(paths: Sequence[Path]) -> list[Path]:
    """For each file, a relative path without a suffix that no other has: x/1.jpg and y/1.jpg give x/1 and y/1."""
    root = Path(os.path.commonpath([path.parent for path in paths]))
    names, taken = [], set()
    for path in paths:
        name = path.relative_to(root).with_suffix("")
        while str(name).casefold() in taken:
            name = name.with_name(f"{name.name}_{path.suffix[1:]}")
        taken.add(str(name).casefold())
        names.append(name)
    return names


def write_json(path: PathLike, content: Any, indent: int | None = None) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content, indent=indent, allow_nan=False) + "\n", encoding="utf-8")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
