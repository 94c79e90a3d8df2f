"""Reading files with errors that name them, finding them by name, and writing them whole or not at all."""

import errno
import hashlib
import json
import os
import tempfile
import unicodedata
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from poseseg import limits
from poseseg.errors import DataError

PathLike = str | os.PathLike[str]
# Eileen Collins, by NASA; public domain. From scikit-image's sample data.
PHOTO = Path(__file__).with_name("media") / "astronaut.jpg"


def read_json(path: Path) -> Any:
    """Parse a JSON file in UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""
    limits.check_file_size(path, limits.MAX_JSON_BYTES)
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=_without_contradiction)
    except UnicodeDecodeError as error:
        raise _not_utf8(path, error.start) from error
    except RecursionError as error:
        raise DataError(f"{path}: {limits.too_deep()}") from error
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
    except ValueError as error:
        raise DataError(f"{path}: not valid JSON ({error}). Correct that place, or export the file again.") from error


def _without_contradiction(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    for key, value in pairs if len(content) < len(pairs) else ():
        if value is not content[key] and value != content[key]:
            raise DataError(f"the key {key!r} is there twice, with different values. Keep one.")
    return content


def read_lines(file: Path) -> list[str]:
    """The lines of a UTF-8 file, without the blanks around them."""
    limits.check_file_size(file, limits.MAX_TEXT_BYTES)
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_utf8(file, error.start) from error
    if "\0" in text:  # UTF-16 without a byte-order mark is valid UTF-8
        raise _not_utf8(file, text.index("\0"))
    return [line.strip() for line in text.splitlines()]


def _not_utf8(file: Path, byte: int) -> DataError:
    return DataError(f"{file}: the encoding is not UTF-8 (byte {byte}). Save it again as UTF-8.")


def tidy_name(name: str) -> str:
    """Without blanks around it, and with "é" as one character, where macOS writes two."""
    return unicodedata.normalize("NFC", name.strip())


def name_key(name: str) -> str:
    """Equal for file names that Windows or macOS takes for the same."""
    return unicodedata.normalize("NFC", name).casefold()


def is_file(path: Path) -> bool:
    """For a name out of a label file: `Path.is_file` raises on one that is too long."""
    return os.path.isfile(path)  # noqa: PTH113


class Spellings:
    """Finds files whose names were written down on a system that ignores case and the form of accents."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, path: Path) -> Path | None:
        """The path if it exists, or else the only one that differs from it in no other way."""
        if os.path.exists(path):  # noqa: PTH110
            return path
        if len(path.parts) > limits.MAX_NESTING or path.parent == path or not (folder := self.find(path.parent)):
            return None
        if folder not in self._listings:
            self._listings[folder] = defaultdict(list)
            with suppress(OSError):
                for entry in folder.iterdir():
                    self._listings[folder][name_key(entry.name)].append(entry.name)
        names = self._listings[folder].get(name_key(path.name), [])
        return folder / names[0] if len(names) == 1 else None

    def find_file(self, *options: Path) -> Path | None:
        """The first of these that is found, and is a file."""
        return next((path for path in map(self.find, options) if path and is_file(path)), None)


@contextmanager
def replacing(path: PathLike, suffix: str | None = None, overwrite: bool = True) -> Iterator[Path]:
    """Yield a hidden path that takes the place of `path` once the block has finished without an error.

    It has the same suffix, from which writers tell the format, unless another is given.
    """
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{uuid.uuid4().hex}{suffix or target.suffix}")
    try:
        yield temporary
        if not overwrite and target.exists():
            raise FileExistsError(errno.EEXIST, "It is not overwritten", str(target))
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "poseseg", name)


def empty_folder(path: PathLike) -> Path:
    """Create a folder, or make sure that it holds only hidden files, such as a killed run leaves."""
    target = Path(path).expanduser().absolute()
    if target.exists() and any(not entry.name.startswith(".") for entry in target.iterdir()):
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
        while name_key(str(name)) in taken:
            name = name.with_name(f"{name.name}_{path.suffix[1:]}")
        taken.add(name_key(str(name)))
        names.append(name)
    return names


def write_json(path: PathLike, content: Any, indent: int | None = None) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content, indent=indent, allow_nan=False) + "\n", encoding="utf-8")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
