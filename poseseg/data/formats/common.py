"""What the readers share: checked fields, split names and finding the images."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from poseseg.data.samples import Split
from poseseg.data.splitting import natural_key
from poseseg.errors import DataError
from poseseg.files import Spellings, name_key, tidy_name
from poseseg.limits import check_pixels
from poseseg.media import find_images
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
    except (DataError, OSError) as error:
        raise DataError(f"{file}: {record}: {error}") from error
    except (TypeError, ValueError, AttributeError, IndexError, ArithmeticError, RecursionError) as error:
        raise DataError(f"{file}: {record} is not as the format has it ({error}). Correct it.") from error


def numbers(values: Any, name: str, *shape: int, finite: bool = True) -> np.ndarray:
    """A field as an array of that shape."""
    try:
        array = np.array(values, dtype=float).reshape(shape)
    except (TypeError, ValueError) as error:
        count = " x ".join("N" if side < 0 else str(side) for side in shape) or 1
        raise DataError(f"{name} must be {count} numbers, not {values!r:.80}. Write each like 12.5.") from error
    if finite and not (np.abs(array) < 1e15).all():
        raise DataError(f"{name} must be finite numbers, not {values!r:.80}. Write each like 12.5.")
    return array


def whole_number(value: Any, name: str) -> int:
    """
    >>> [whole_number(value, "id") for value in (7, 7.0, "7", " 7.0")]
    [7, 7, 7, 7]
    """
    if isinstance(value, int) or (isinstance(value, str) and value.isdecimal()):
        return int(value)
    if (number := float(numbers(value, name))) % 1:
        raise DataError(f"{name} must be a whole number, not {value!r}. Correct it.")
    return int(number)


def id_text(value: Any) -> str:
    """One text for 7, 7.0 and "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def is_set(value: Any, name: str) -> bool:
    """A flag, which tools write as a truth value, a number or text: "false" is not set."""
    word = id_text(value or 0).lower()
    if word not in ("0", "false", "no", "1", "true", "yes"):
        raise DataError(f"{name} must be true or false, not {value!r:.80}. Correct it.")
    return word in ("1", "true", "yes")


def label_text(value: Any, name: str) -> str:
    """The name of a class or a joint."""
    if not isinstance(value, str | int):
        raise DataError(f"{name} must be text, not {value!r:.80}. Put it in quotes.")
    return tidy_name(str(value))


def stated_size(height: Any, width: Any) -> tuple[int, int] | None:
    """The (height, width) in a label file, or None where it says 0, -1 or nothing."""
    height, width = (
        side if isinstance(side, int) else round(float(numbers(side or 0, "a side"))) for side in (height, width)
    )
    if min(height, width) <= 0:
        return None
    check_pixels(height, width)
    return height, width


def start_of(file: Path, length: int) -> bytes:
    """Enough to tell a file's format by ASCII words, whatever its encoding: its reader then decodes or refuses it."""
    with file.open("rb") as stream:
        return stream.read(length).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")


def images_in_order(folder: Path) -> list[Path]:
    """For labels that go with the images by their position: 10 follows 9, and case does not count."""
    return sorted(find_images(Spellings().find(folder) or folder), key=lambda path: natural_key(name_key(str(path))))


def locate_images(file: Path, names: Sequence[str], images: Path | None = None) -> list[Path]:
    """The paths of the images that a label file names, in whichever usual folder holds most of them."""
    relative = [name.strip().replace("\\", "/") for name in names]
    bare = [name.rpartition("/")[2] for name in relative]
    disk, probes = Spellings(), range(0, len(names), len(names) // 50 + 1)
    folders = [images] if images else list(filter(None, map(disk.find, _usual_folders(file.absolute()))))
    folder, chosen = max(
        # Label Studio writes the names as parts of addresses.
        ((folder, spelling) for spelling in (relative, bare, list(map(unquote, bare))) for folder in folders),
        key=lambda option: sum(disk.find_file(option[0] / option[1][i]) is not None for i in probes),
    )
    return [disk.find(path) or path for path in map(folder.joinpath, chosen)]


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
