"""Turning a file, a folder or a glob pattern into image paths."""

import glob
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from poseseg.files import PathLike

# Ends the names of drawn pictures, so that they neither replace a photo nor are taken for one in a later run.
DRAWN_MARK = ".pred"
IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".ppm", ".pgm"})


def files_under(folder: Path) -> list[Path]:
    """Every file below a folder, sorted, without hidden files and the litter that macOS leaves in archives."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
        found += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
    return found


def names_many(source: PathLike) -> bool:
    """Whether this is a folder or a pattern. A file whose name holds `[` or `*` is a file."""
    path = Path(source)
    return path.is_dir() or (not path.exists() and any(character in str(source) for character in "*?["))


def find_files(sources: PathLike | Sequence[PathLike], suffixes: Collection[str]) -> list[Path]:
    """What files, folders (with their subfolders) or glob patterns name: absolute, sorted per source, each once.

    Pictures that poseseg drew are passed over, unless they are named one by one.
    """
    found = []
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        path = Path(source).expanduser()
        if path.is_file():
            found.append(path)
            continue
        # Path.glob refuses absolute patterns.
        files = files_under(path) if path.is_dir() else map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not (wanted := [f for f in files if f.suffix.lower() in suffixes and not f.stem.endswith(DRAWN_MARK)]):
            raise FileNotFoundError(f"No images at {source}. Looked for {', '.join(sorted(suffixes))}.")
        found += wanted
    return list(dict.fromkeys(Path(os.path.normpath(path.absolute())) for path in found))


def find_images(sources: PathLike | Sequence[PathLike]) -> list[Path]:
    return find_files(sources, IMAGE_SUFFIXES)
