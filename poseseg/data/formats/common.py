"""What the readers share: checked fields, split names and finding the images."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
import scipy.io

from poseseg.data.samples import Split
from poseseg.errors import DataError
from poseseg.structures import Skeleton

_SPLIT_WORD = re.compile(
    r"(?<![a-z])(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)(?:set)?(?:\d{4})?(?![a-z])"
)


class Options(NamedTuple):
    """What the caller of `read_annotations` asked for."""

    images: Path | None
    skeleton: Skeleton | None
    skip_bad: bool


def split_in(name: str, whole: bool = False) -> Split | None:
    """The split that a file or folder name states; the last one counts. With `whole`, it must state nothing else.

    >>> [split_in(name) for name in ("person_keypoints_val2017", "trainset", "trainval", "interval")]
    ['val', 'train', None, None]
    """
    words: list[Any] = ["".join(groups) for groups in _SPLIT_WORD.findall(name.lower())]
    return words[-1] if words and (not whole or _SPLIT_WORD.fullmatch(name.lower())) else None


@contextmanager
def reading(file: Path, record: str) -> Iterator[None]:
    """Turn a missing or mistyped field into an error that names the file and the record."""
    try:
        yield
    except KeyError as error:
        raise DataError(f"{file}: {record} lacks the field {error}. Add it.") from error
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError, FileNotFoundError) as error:
        raise DataError(f"{file}: {record}: {error}") from error


def numbers(values: Any, name: str, *shape: int, finite: bool = True) -> np.ndarray:
    """A field as an array of that shape."""
    try:
        array = np.array(values, dtype=float).reshape(shape)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be {' x '.join(map(str, shape)) or 1} numbers, not {values!r:.80}.") from error
    if finite and not (np.abs(array) < 1e15).all():
        raise DataError(f"{name} must be finite numbers, not {values!r:.80}.")
    return array


def read_lines(file: Path) -> list[str]:
    try:
        return file.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise DataError(f"{file}: the encoding is not UTF-8 (byte {error.start}). Save it again as UTF-8.") from error


def read_mat(file: Path) -> dict[str, Any]:
    try:
        return scipy.io.loadmat(file)
    except Exception as error:  # SciPy raises many kinds on a damaged file
        raise DataError(f"{file}: not a readable MATLAB file ({error}). Save it in version 7 or older.") from error


def locate_images(file: Path, names: Sequence[str], images: Path | None = None) -> list[Path]:
    """The paths of the images that a label file names, in whichever usual folder holds most of them."""
    relative = [Path(name.replace("\\", "/")) for name in names]
    bare = [Path(PureWindowsPath(name).name) for name in names]
    folders = [images] if images else _usual_folders(file.absolute())
    probes = range(0, len(names), len(names) // 50 + 1)
    folder, chosen = max(
        ((folder, spelling) for spelling in (relative, bare) for folder in folders),
        key=lambda option: sum((option[0] / option[1][i]).is_file() for i in probes),
    )
    return [folder / name for name in chosen]


def _usual_folders(file: Path) -> list[Path]:
    word = _SPLIT_WORD.search(file.stem.lower())
    split_names = [word[0], word[0].rstrip("0123456789")] if word else [file.stem]
    below = [
        *(form.format(name) for name in split_names for form in ("{}", "images/{}", "{}/images")),
        "",
        "images",
        "data",
    ]
    return [parent / folder for parent in (file.parent, file.parent.parent) for folder in below]
