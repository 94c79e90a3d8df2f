"""Pascal VOC's XML, as LabelImg saves it."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from poseseg.data.formats.common import Options, numbers, reading, start_of, stated_size
from poseseg.data.formats.pages import Page, Thing, match_images, one_image, read_pages, with_images
from poseseg.data.samples import Split
from poseseg.errors import DataError, warn
from poseseg.files import Spellings, read_lines, tidy_name
from poseseg.limits import MAX_MARKUP_BYTES, check_file_size
from poseseg.media import image_size

_SPLITS: tuple[Split, ...] = ("test", "train", "val")


def recognises(file: Path) -> bool:
    start = start_of(file, 2000).lower()
    return b"<annotation" in start and b"<annotations" not in start


def read(files: Sequence[Path], root: Path, options: Options) -> list[Page]:
    return read_pages(with_images(match_images(files, root, options.images)), _page, options.skip_bad)


def listed_splits(top: Path) -> dict[str, Split]:
    """By stem, from the ImageSets/Main/ in the folder that holds the folder of XML files."""
    disk, place = Spellings(), top / "ImageSets" / "Main"
    lists = {split: file for split in _SPLITS if (file := disk.find_file(place / f"{split}.txt"))}
    return {tidy_name(line): split for split, file in lists.items() for line in read_lines(file)}


def named_boxes(file: Path) -> list[tuple[str, np.ndarray]]:
    """A file's objects, where its image is not at hand."""
    page = _with_objects(Page(file, file, (0, 0)), _parsed(file))
    for repair, count in page.repairs.items():
        warn(f"{file}: {repair} ({count}).")
    return [(thing.name, thing.box) for thing in page.things if not thing.ignore]


def _parsed(file: Path) -> ElementTree.Element:
    """With tags in lower case and without namespaces, in which no object would be found."""
    check_file_size(file, MAX_MARKUP_BYTES)
    content = file.read_bytes()
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise DataError(f"{file}: it declares entities, which can grow beyond any limit. Write their text out.")
    try:
        tree = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DataError(
            f"{file}: not valid XML in UTF-8 ({error}). Correct that place, or save the file as UTF-8."
        ) from error
    for element in tree.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return tree


def _text(parent: ElementTree.Element, path: str) -> str:
    if len(texts := {(element.text or "").strip() for element in parent.iterfind(path)}) > 1:
        raise DataError(f"{path} is there twice, with different values. Keep one.")
    return texts.pop() if texts else ""


def _page(file: Path, images: list[Path]) -> Page:
    tree = _parsed(file)
    image = one_image(file, images, tree.findtext("filename") or "")
    page = Page(file, image, image_size(image))
    with reading(file, "size"):
        stated = stated_size(_text(tree, "size/height"), _text(tree, "size/width"))
    if stated and stated != page.size:
        cause = "its EXIF orientation was ignored" if stated == page.size[::-1] else "it was resized"
        raise DataError(
            f"{file}: size is {stated[1]}x{stated[0]}, but {image.name} is {page.size[1]}x{page.size[0]}: probably "
            f"{cause}. Use the image that was labelled; or if the boxes fit this one, set size to 0."
        )
    return _with_objects(page, tree)


def _with_objects(page: Page, tree: ElementTree.Element) -> Page:
    for position, element in enumerate([*tree.iterfind("object"), *tree.iterfind("objects/object")], 1):
        with reading(page.file, f"object {position}"):
            name = tidy_name(_text(element, "name"))
            if not name:
                raise KeyError("name")
            corners = [numbers(_text(element, f"bndbox/{tag}"), tag) for tag in ("xmin", "ymin", "xmax", "ymax")]
        low, high = np.sort(np.reshape(corners, (2, 2)), 0)
        if (low == high).any():
            page.repairs["Skipped empty boxes"] += 1
            continue
        difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
        # VOC counts pixels from 1 and includes both ends.
        page.things.append(Thing(name, np.concatenate([(low - 1).clip(0), high]), ignore=difficult))
    return page
