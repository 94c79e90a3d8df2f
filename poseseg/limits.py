"""How much a user's file may hold or declare. Each limit lies far above real use, and is checked before allocating."""

import zipfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from poseseg.errors import DataError

MAX_PIXELS = 150_000_000
MAX_INPUT_SIDE = 16_384
MAX_JOINTS = 2_000
MAX_OUTLINE_PIXELS = 10_000_000
MAX_NESTING = 50
MAX_VALUES = 500_000
MAX_JSON_BYTES = 4 * 10**9
MAX_TEXT_BYTES = 256 * 10**6
MAX_MARKUP_BYTES = 16 * 10**6
MAX_MATLAB_BYTES = 256 * 10**6
MAX_UNPACKED_BYTES = 8 * 10**9


def check_file_size(file: Path, most: int) -> None:
    if (size := file.stat().st_size) > most:
        raise DataError(f"{file}: {size // 10**6} MB is over the limit of {most // 10**6} MB for its kind. Split it.")


def check_pixels(height: int, width: int) -> None:
    if min(height, width) < 0 or height * width > MAX_PIXELS:
        raise DataError(f"{width}x{height} is negative or over the limit of {MAX_PIXELS // 10**6} megapixels.")


def check_unpacked_size(archive: zipfile.ZipFile) -> None:
    """Only what compression adds counts: a large model's checkpoint is as large on disk as in memory."""
    if sum(member.file_size - member.compress_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise DataError(f"it unpacks to over the limit of {MAX_UNPACKED_BYTES // 10**9} GB")


def _contents(value: Any) -> Collection[Any]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list | tuple | set | frozenset) else ()


def nested_values(root: Any, most: int, contents: Callable[[Any], Collection[Any]] = _contents) -> Iterator[Any]:
    """Every value, as often as it is referred to: with references, a small file can describe a vast or endless tree.

    >>> list(nested_values([1, {"a": 2}], most=4))
    [[1, {'a': 2}], 1, {'a': 2}, 2]
    """
    level, count = [root], 1
    for _ in range(MAX_NESTING + 1):
        below: list[Any] = []
        for value in level:
            yield value
            if (count := count + len(inner := contents(value))) > most:
                raise DataError(f"with its references written out, it is over the limit of {most} values. Shorten it.")
            below += inner
        if not (level := below):
            return
    raise too_deep()


def too_deep() -> DataError:
    return DataError(f"it is nested over the limit of {MAX_NESTING} levels. Flatten it.")
