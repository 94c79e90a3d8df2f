"""Labelme's JSON: one file of shapes for each image."""

import base64
import difflib
import hashlib
import os
from collections import Counter
from pathlib import Path, PureWindowsPath
from typing import Any

from poseseg.data.formats.common import Options, is_set, label_text, reading, stated_size
from poseseg.data.formats.labelme_shapes import add_things, shapes_of
from poseseg.data.formats.pages import Page, assemble, match_images, one_image, read_pages
from poseseg.data.samples import Annotations, Sample
from poseseg.errors import DataError, warn
from poseseg.files import Spellings, cache_folder, read_json, replacing, write_json
from poseseg.media import image_size
from poseseg.structures import COCO, LSP, MPII, Skeleton
from poseseg.structures.anatomy import side_and_part

MODEL_LABELLED = "model-labelled"
# Labelme keeps keys that it does not know, so this one survives correction by hand.
NOTES = "poseseg"
_NOTES_VERSION = 1
_LABELME_VERSION = "5.5.0"


def recognises(content: Any) -> bool:
    return isinstance(content, dict) and "shapes" in content


def read(contents: dict[Path, dict[str, Any]], root: Path, options: Options) -> list[Page]:
    disk = Spellings()
    stated = {file: _stated_image(file, content, options.images, disk) for file, content in contents.items()}
    matches = match_images([file for file, image in stated.items() if image is None], root, options.images)

    def read_page(file: Path, content: dict[str, Any]) -> Page:
        name = str(content.get("imagePath"))
        image = stated[file] or (one_image(file, matches[file], name) if matches[file] else _embedded_image(file, name))
        page = _page(file, content, image, options.skeleton)
        if not (stated[file] or matches[file]):
            page.repairs[f"Missing images that were taken from imageData and kept in {cache_folder('labelme')}"] += 1
        return page

    return read_pages(contents, read_page, options.skip_bad)


def _stated_image(file: Path, content: dict[str, Any], images: Path | None, disk: Spellings) -> Path | None:
    name = PureWindowsPath(str(content.get("imagePath")).strip())
    options = [images / name.name] if images else [file.parent / name.as_posix(), file.parent / name.name]
    if name.stem != file.stem:  # both were renamed, unless nothing of the file's own stem lies beside it
        options.insert(0, (images or file.parent) / f"{file.stem}{name.suffix}")
    found = disk.find_file(*options)
    return found and Path(os.path.normpath(found))


def _embedded_image(file: Path, name: str) -> Path:
    """By default Labelme stores a copy of the image, so people pass on the JSON files alone."""
    if not (data := read_json(file).get("imageData")):
        raise DataError(f"{file}: its imagePath {name} is missing. Put the image beside it, or pass images=.")
    with reading(file, "imageData"):
        content = base64.b64decode(data)
    folder = cache_folder("labelme") / hashlib.sha256(bytes(file.parent)).hexdigest()[:16]
    path = folder / f"{file.stem}{'.png' if content[1:4] == b'PNG' else '.jpg'}"
    with replacing(path) as temporary:
        temporary.write_bytes(content)
    return path


def _page(file: Path, content: dict[str, Any], image: Path, skeleton: Skeleton | None) -> Page:
    with reading(file, "the file"):
        page = Page(
            file, image, stated_size(content.get("imageHeight"), content.get("imageWidth")) or image_size(image)
        )
        notes, shapes = dict(content.get(NOTES) or {}), list(content["shapes"])
        page.notes = {
            "skeleton": notes.get("skeleton"),
            "class_names": [label_text(name, "class_names") for name in notes.get("class_names", ())],
            "video": None if notes.get("video") is None else str(notes["video"]),
            "model_labelled": is_set((content.get("flags") or {}).get(MODEL_LABELLED), MODEL_LABELLED),
        }
    add_things(page, shapes)
    names = list(dict.fromkeys(name for thing in page.things for name in thing.joints))
    for name, index in zip(names, skeleton.find(names), strict=True) if skeleton else ():
        if index is None:
            raise DataError(f"{file}: the point {name!r} is no joint of {skeleton}. Correct its label.")
    return page


def annotations_of(pages: list[Page], skeleton: Skeleton | None) -> Annotations:
    classes = dict.fromkeys(name for page in pages for name in page.notes["class_names"])
    return assemble(pages, skeleton or _skeleton_of(pages), classes)


def _skeleton_of(pages: list[Page]) -> Skeleton | None:
    """The one that the files state, or a standard one that has all the points' names; or else just those names."""
    counts = Counter(name for page in pages for thing in page.things for name in thing.joints)
    names = list({side_and_part(name): name for name, _ in reversed(counts.most_common())}.values())
    stated = None
    if page := next((page for page in pages if page.notes["skeleton"]), None):
        with reading(page.file, f"{NOTES}.skeleton"):
            stated = Skeleton.of(page.notes["skeleton"])
    if not names:
        return stated
    for known in (stated, COCO, *(skeleton for skeleton in (LSP, MPII) if len(skeleton) == len(names))):
        if known and None not in known.find(names):
            return known
    _warn_of_typos(counts, pages)
    order = stated or COCO
    ranked = sorted(
        (len(order) if rank is None else rank, name) for name, rank in zip(names, order.find(names), strict=True)
    )
    with reading(pages[0].file.parent, "the labels of the points"):
        return Skeleton([name for _, name in ranked])


def _warn_of_typos(counts: Counter[str], pages: list[Page]) -> None:
    for name, count in counts.most_common()[-20:]:
        common = [
            other for other, n in counts.items() if n > 2 * count and side_and_part(other)[1] != side_and_part(name)[1]
        ]
        for close in difflib.get_close_matches(name, common, 1, 0.85) if COCO.find([name]) == [None] else ():
            file = next(page.file for page in pages if any(name in thing.joints for thing in page.things))
            warn(f"{file}: {name!r} counts as a joint of its own, used {count} times. Should it be {close!r}?")


def content_of(sample: Sample, **notes: Any) -> dict[str, Any]:
    """The label file that goes beside a sample's image."""
    objects, (height, width) = sample.instances, sample.size or image_size(sample.image_path)
    notes |= {
        "format_version": _NOTES_VERSION,
        "class_names": list(objects.class_names or ["person"]),
        "skeleton": objects.skeleton and objects.skeleton.to_dict(),
        "video": sample.video,
    }
    return {
        "version": _LABELME_VERSION,
        "flags": {MODEL_LABELLED: True} if sample.model_labelled else {},
        "shapes": list(shapes_of(objects)),
        "imagePath": sample.image_path.name,
        "imageData": None,
        "imageHeight": height,
        "imageWidth": width,
        NOTES: notes,
    }


def write(annotations: Annotations, folder: Path) -> None:
    for sample in annotations:
        write_json(sample.image_path.with_suffix(".json"), content_of(sample), indent=1)
