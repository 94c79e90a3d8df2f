"""From a folder or a file to `Annotations`, whatever the format."""

import gc
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from poseseg.data.formats import coco, doh50k, egohands, labelme, lsp, mask_images, mpii, voc, yolo
from poseseg.data.formats.common import Options, split_in, start_of
from poseseg.data.formats.pages import Page, assemble, unlabelled_neighbours
from poseseg.data.samples import Annotations, Split, merge
from poseseg.errors import DataError, first_few, warn
from poseseg.files import PathLike, read_json, tidy_name
from poseseg.media import IMAGE_SUFFIXES, files_under
from poseseg.structures import Skeleton, SkeletonLike

Format = Literal["labelme", "voc", "coco", "mpii", "3doh50k", "lsp", "egohands", "yolo", "masks"]
_LISTS: dict[str, Any] = {"coco": coco, "mpii": mpii, "3doh50k": doh50k}
_LABELME_KEY = re.compile(rb'"(shapes|imageData)"')


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Labels form no cycles, but so many new objects make Python search all that it has, torch's included, for some."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_collecting()
def read_annotations(
    path: PathLike,
    images: PathLike | None = None,
    format: Format | None = None,
    skeleton: SkeletonLike | None = None,
    skip_bad: bool = False,
    prefer: str = "keypoints",
) -> Annotations:
    """Read a data set. The format comes from the content; a sample's split from its label file's name or folder.

    Args:
        path: A label file, a data.yaml, or a folder to search for them.
        images: The folder of the images, if it is not found.
        format: Which to read where a folder holds several. Default: the one in which people labelled most images.
        skeleton: Names the joints of YOLO rows, and is what Labelme points must be called.
        skip_bad: Leave out with a warning, and not with an error, an image whose own label file is wrong.
        prefer: Where one split has several label files, as in COCO's download, those with this word in their name.
    """
    source = Path(os.path.normpath(Path(path).expanduser().absolute()))
    if not source.exists():
        raise FileNotFoundError(f"{source} does not exist. Give a folder or a label file.")
    if format not in (None, *get_args(Format)):
        raise ValueError(f"format must be one of {get_args(Format)}, not {format!r}.")
    image_folder = None if images is None else Path(images).expanduser().absolute()
    options = Options(image_folder, None if skeleton is None else Skeleton.of(skeleton), skip_bad)
    root, files = (source, files_under(source)) if source.is_dir() else (source.parent, [source])
    readers = _readers(root, files, options, prefer)
    if format is None and len(readers) > 1:  # other formats keep masks beside their label files
        readers.pop("masks", None)
    found = {
        name: part
        for name in get_args(Format)
        if format in (None, name) and name in readers and (part := readers[name]())
    }
    if not found:
        raise DataError(
            f"{source} holds no labelled images in the format {format or ', '.join(get_args(Format))}. "
            "From CVAT, Label Studio or another tool, export as COCO."
        )
    chosen = max(found, key=lambda name: _worth(found[name]))
    if len(found) > 1:
        warn(f"{source} holds labels as {' and '.join(found)}. Reading {chosen}; format= chooses another.")
    _refuse_shares(source, found[chosen])
    return replace(found[chosen], format=chosen)


def _refuse_shares(source: Path, found: Annotations) -> None:
    boxes = [sample.instances.boxes for sample in found if len(sample.instances)]
    if boxes and all(corners.max() <= 1 for corners in boxes):
        raise DataError(f"{source}: every box lies within the first pixel. Multiply shares by the image's size.")


def _worth(found: Annotations) -> tuple[int, int]:
    """How many images a person has labelled, and how many anyone has."""
    labelled = [sample for sample in found if len(sample.instances)]
    return sum(not sample.model_labelled for sample in labelled), len(labelled)


def _readers(root: Path, files: list[Path], options: Options, prefer: str) -> dict[str, Callable[[], Annotations]]:
    """How to read each format that is present."""
    by_suffix = defaultdict(list)
    for file in files:
        by_suffix[file.suffix.lower().replace(".yml", ".yaml")].append(file)
    contents = _json_by_format(_without_alternatives(by_suffix[".json"], root, prefer), options.skip_bad)
    readers: dict[str, Callable[[], Annotations]] = {}

    def listed(lists: dict[Path, Any], read: Callable[[Path, Any], Annotations]) -> Annotations:
        return merge([read(file, content).as_split(_split_of(file, root)) for file, content in lists.items()])

    def from_labelme() -> Annotations:
        pages = labelme.read(contents["labelme"], root, options)
        return _with_splits(labelme.annotations_of(pages, options.skeleton), pages, root, {})

    def from_voc() -> Annotations:
        pages = voc.read(xml, root, options)
        lists = {top: voc.listed_splits(top) for top in {file.parent.parent for file in xml}}
        return _with_splits(assemble(pages, None), pages, root, lists)

    def from_text() -> Annotations:
        return split_by_folder(yolo.read_bare(text, root, options))

    def split_by_folder(found: Annotations) -> Annotations:
        return replace(found, samples=[replace(s, split=_folder_split(s.image_path.parent, root)) for s in found])

    for name in contents.keys() & _LISTS.keys():
        readers[name] = partial(listed, contents[name], partial(_LISTS[name].read, images=options.images))
    if polygons := [file for file in by_suffix[".mat"] if file.name.lower() == egohands.FILE_NAME]:
        readers["egohands"] = lambda: split_by_folder(merge([egohands.read(file) for file in polygons]))
    elif mats := [file for file in by_suffix[".mat"] if file.name.lower() == lsp.FILE_NAME or len(files) == 1]:
        readers["lsp"] = lambda: listed(dict.fromkeys(mats), lambda file, _: lsp.read(file, options.images))
    if "labelme" in contents:
        readers["labelme"] = from_labelme
    if xml := list(filter(voc.recognises, by_suffix[".xml"])):
        readers["voc"] = from_voc
    described = {file: content for file in by_suffix[".yaml"] if (content := yolo.read_description(file))}
    if described:
        readers["yolo"] = lambda: yolo.read_described(*_only_description(described), options)
    elif text := yolo.label_files(by_suffix[".txt"], [f for suffix in IMAGE_SUFFIXES for f in by_suffix[suffix]]):
        readers["yolo"] = from_text
    if masks := [
        file for file in files if file.suffix.lower() in IMAGE_SUFFIXES and mask_images.mask_folder(file, root)
    ]:
        readers["masks"] = lambda: split_by_folder(mask_images.read(masks, root, options))
    return readers


def _only_description(described: dict[Path, dict[str, Any]]) -> tuple[Path, dict[str, Any]]:
    if len(described) > 1:
        raise DataError(f"{first_few(list(described))} each describe a data set. Give the one to use.")
    return next(iter(described.items()))


def _json_by_format(files: list[Path], skip_bad: bool) -> dict[str, dict[Path, Any]]:
    contents: dict[str, dict[Path, Any]] = defaultdict(dict)
    for file in files:
        try:
            content = read_json(file)
        except DataError as error:
            if not skip_bad:
                raise
            warn(str(error))
            continue
        name = next((name for name, form in (_LISTS | {"labelme": labelme}).items() if form.recognises(content)), "")
        if name == "labelme":
            content.pop("imageData", None)  # a copy of the whole image
        contents[name][file] = content if name else None
    if unread := [file.name for file in contents.pop("", ())]:
        warn(f"Skipped {len(unread)} JSON files that hold no labels in a known format: {first_few(unread)}.")
    return contents


def _with_splits(found: Annotations, pages: list[Page], root: Path, lists: dict[Path, dict[str, Split]]) -> Annotations:
    """One label file per image: its split comes from a list of stems, or else from its folder."""
    for image, _ in Counter(page.image for page in pages).most_common(1):
        if len(twice := [page.file for page in pages if page.image == image]) > 1:
            raise DataError(f"{twice[0]} and {twice[1]} both label {image.name}. Give the one folder of labels to use.")
    if left_out := [image.name for image in unlabelled_neighbours(page.image for page in pages)]:
        warn(f"Left out {len(left_out)} images without a usable label file: {first_few(left_out)}.")
    splits = [
        lists.get(page.file.parent.parent, {}).get(tidy_name(page.file.stem)) or _folder_split(page.file.parent, root)
        for page in pages
    ]
    return replace(found, samples=[replace(sample, split=split) for sample, split in zip(found, splits, strict=True)])


def _folder_split(folder: Path, root: Path) -> Split | None:
    """Of the folder that was given and those outside it, only a name like "val2017" counts, and not "test_shots"."""
    inside = folder.relative_to(root).parts if folder.is_relative_to(root) else None
    outer = split_in((folder if inside is None else root).name, whole=True)
    return next(filter(None, map(split_in, reversed(inside or ()))), outer)


def _split_of(file: Path, root: Path) -> Split | None:
    return split_in(file.stem) or _folder_split(file.parent, root)


def _without_alternatives(files: list[Path], root: Path, prefer: str) -> list[Path]:
    """The JSON files, without those lists that would repeat another's images. They are too large to open in vain."""
    groups: dict[tuple[Path, Split | None], list[Path]] = defaultdict(list)
    chosen, passed_over = [], []
    for file in files:
        if _LABELME_KEY.search(start_of(file, 4000)):
            chosen.append(file)
        elif file.name.lower() != doh50k.HIDDEN_FLAGS:
            groups[file.parent, _split_of(file, root)].append(file)
    for (folder, split), group in groups.items():
        kept = [file for file in group if prefer in file.name] or group
        kept = [file for file in kept if not ("trainval" in file.stem and (folder, "train") in groups)]
        if split:  # val2017.json wins over val2017_all.json, but val_2.json is as good as val_1.json
            stems = {file.stem for file in kept}
            kept = [file for file in kept if file.stem.rpartition("_")[0] not in stems]
        chosen += kept
        passed_over += sorted(file.name for file in set(group) - set(kept))
    if passed_over:
        warn(f"{root}: passed over {len(passed_over)} alternative label files: {first_few(passed_over)}.")
    return sorted(chosen)
