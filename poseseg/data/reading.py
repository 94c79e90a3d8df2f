"""From a folder or a file to `Annotations`, whatever the format."""

from collections import defaultdict
from pathlib import Path

from poseseg.data.formats import coco, doh50k, lsp, mpii
from poseseg.data.formats.common import split_in
from poseseg.data.samples import Annotations, Split, merge
from poseseg.errors import DataError, first_few, warn
from poseseg.files import PathLike, read_json
from poseseg.media import files_under

_FORMATS = "COCO, MPII, 3DOH50K or LSP"


def read_annotations(path: PathLike, images: PathLike | None = None, prefer: str = "keypoints") -> Annotations:
    """Read a data set. The format comes from the content; a sample's split from its label file's name or folder.

    Args:
        path: A label file, or a folder to search for them.
        images: The folder of the images, if it is not beside the labels.
        prefer: Where one split has several label files, as in COCO's download, those with this word in their name.
    """
    root, image_folder = Path(path).expanduser(), None if images is None else Path(images).expanduser()
    if not root.exists():
        raise FileNotFoundError(f"{root} does not exist. Give a folder or a label file in {_FORMATS} format.")
    files = _choose_files(root, prefer) if root.is_dir() else {root: split_in(root.stem) or split_in(root.parent.name)}
    parts = {file: part.as_split(split) for file, split in files.items() if (part := _read_file(file, image_folder))}
    if not parts:
        raise DataError(f"{root} holds no labelled images in {_FORMATS} format.")
    if unread := [file.name for file in files if file not in parts]:
        warn(f"{root}: skipped {len(unread)} files that hold no labels in a known format: {first_few(unread)}.")
    return merge(list(parts.values()))


def _read_file(file: Path, images: Path | None) -> Annotations | None:
    if file.suffix.lower() == ".mat":
        return lsp.read(file, images)
    content = read_json(file)
    return next((form.read(file, content, images) for form in (coco, mpii, doh50k) if form.recognises(content)), None)


def _choose_files(root: Path, prefer: str) -> dict[Path, Split | None]:
    """The label files of a folder, without those that would repeat another's images."""
    groups: dict[tuple[Path, Split | None], list[Path]] = defaultdict(list)
    for file in files_under(root):
        if (file.suffix.lower() == ".json" and file.name != doh50k.HIDDEN_FLAGS) or file.name == lsp.FILE_NAME:
            names = [file.stem, *reversed(file.parent.relative_to(root).parts), root.resolve().name]
            groups[file.parent, next(filter(None, map(split_in, names)), None)].append(file)
    chosen, passed_over = {}, []
    for (folder, split), files in groups.items():
        kept = [file for file in files if prefer in file.name] or files
        kept = [file for file in kept if not ("trainval" in file.stem and (folder, "train") in groups)]
        if split:  # val2017.json wins over val2017_all.json, but val_2.json is as good as val_1.json
            kept = [file for file in kept if not any(file.stem.startswith(f"{other.stem}_") for other in kept)]
        chosen |= dict.fromkeys(kept, split)
        passed_over += [file.name for file in files if file not in kept]
    if passed_over:
        warn(f"{root}: passed over {len(passed_over)} alternative label files: {first_few(passed_over)}.")
    return chosen
