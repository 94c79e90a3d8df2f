"""Turning a file, a folder or a glob pattern into image paths."""

import glob
import os
from pathlib import Path

from poseseg.files import PathLike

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


def find_images(source: PathLike) -> list[Path]:
    """The images that a file, a folder (with its subfolders) or a glob pattern names, sorted."""
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    # Path.glob refuses absolute patterns.
    files = files_under(path) if path.is_dir() else map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    if not images:
        raise FileNotFoundError(f"No images at {source}. Looked for {', '.join(sorted(IMAGE_SUFFIXES))}.")
    return images
