"""YOLO's text files: a row per object, in shares of the image's size, described by a data.yaml or a classes.txt."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from poseseg.data.formats.common import Options, label_text, numbers, reading, split_in, start_of, whole_number
from poseseg.data.formats.pages import Page, Thing, assemble, match_images, one_image, read_pages, with_images
from poseseg.data.formats.pages import unlabelled_neighbours as backgrounds_beside
from poseseg.data.formats.yaml_files import as_spelt, read_nodes
from poseseg.data.samples import Annotations, Sample, Split, coco_flags
from poseseg.errors import DataError, first_few, warn
from poseseg.files import Spellings, is_file, name_key, read_lines, tidy_name
from poseseg.limits import MAX_JOINTS, MAX_MARKUP_BYTES
from poseseg.media import find_images, image_size
from poseseg.structures import COCO, Skeleton

CLASS_LISTS = ("classes.txt", "classes.names", "obj.names")
_SPLITS: tuple[Split, ...] = ("train", "val", "test")
# Labels may reach a little beyond the image; pixels reach far beyond.
_LARGEST_SHARE = 2
_ROW = re.compile(rb"\s*[\d.]+([ \t]+[-+\d.,eE]+){4}")
_CLASSES_KEY = re.compile(rb"\b(names|nc)\b")
_MOST_UNNAMED_CLASSES = 100_000
_NOTHING = ("", "null", "Null", "NULL", "~")


def read_description(file: Path) -> dict[str, Any] | None:
    """A data.yaml's content, or None for other YAML. Its `download` script is never run."""
    if not _CLASSES_KEY.search(start_of(file, MAX_MARKUP_BYTES)):
        return None
    nodes = read_nodes(file)
    if not isinstance(content := as_spelt(nodes[0]) if nodes else None, dict):
        return None
    # CVAT writes "Train" and "Validation", and people "valid".
    content = {split: value for key, value in content.items() if (split := split_in(key, whole=True))} | content
    if not ({"names", "nc"} & set(content) and set(_SPLITS) & set(content)):
        return None
    return {key: value for key, value in content.items() if value not in _NOTHING}


def read_described(file: Path, description: dict[str, Any], options: Options) -> Annotations:
    with reading(file, "names"):
        names = _class_names(description)
    with reading(file, "kpt_shape, kpt_names or flip_idx"):
        skeleton, per_joint = _skeleton(file, description, list(names.values()), options.skeleton)
    rows: list[tuple[Path, Split | None]] = []
    disk, top = Spellings(), description.get("path", "")
    for split in _SPLITS:
        with reading(file, split):
            entries = description.get(split, [])
            for entry in dict.fromkeys([entries] if isinstance(entries, str) else entries):
                if entry not in _NOTHING:
                    rows += [(image, split) for image in _listed_images(file, top, entry, split, disk)]
    if description.get("train") == description.get("val"):  # how a set without a split has to be described
        rows = [(image, None if split == "train" else split) for image, split in rows if split != "val"]
    labels = {image: _label_file(image, disk) for image, _ in rows}
    found = _read(labels, names, skeleton, per_joint, options)
    by_path = {sample.image_path: sample for sample in found}
    return replace(found, samples=[replace(by_path[image], split=split) for image, split in rows if image in by_path])


def _class_names(description: dict[str, Any]) -> dict[int, str]:
    if not (listed := description.get("names")):
        if (count := whole_number(description["nc"], "nc")) > _MOST_UNNAMED_CLASSES:
            raise DataError(f"nc is over the limit of {_MOST_UNNAMED_CLASSES}. Correct it.")
        return {i: f"class_{i}" for i in range(count)}
    if isinstance(listed, str):
        raise DataError("it must be a list of class names. Write it like [person, helmet].")
    numbered = listed.items() if isinstance(listed, dict) else enumerate(listed)
    names = {whole_number(i, "a class's number"): label_text(name, "a class's name") for i, name in numbered}
    if len(names) < len(listed):
        raise DataError("a class's number is there twice. Keep one.")
    return names


def read_bare(files: Sequence[Path], root: Path, options: Options) -> Annotations:
    """Text files without a data.yaml, as LabelImg saves them."""
    lists = [folder / name for folder in (files[0].parent, root, root.parent) for name in CLASS_LISTS]
    listed = read_lines(file) if (file := Spellings().find_file(*lists)) else None
    if listed is None:
        warn(f"{root} has no data.yaml or classes.txt, so its classes are called class_0, class_1 and so on.")
    matches = with_images(match_images(files, root, options.images))
    labels = {one_image(file, images): file for file, images in matches.items()}
    labels |= {image: image.with_suffix(".txt") for image in backgrounds_beside(labels)}
    names = None if listed is None else {i: tidy_name(name) for i, name in enumerate(listed) if name}
    return _read(labels, names, options.skeleton, 3, options)


def label_files(texts: Sequence[Path], images: Sequence[Path]) -> list[Path]:
    """All text files of the folders in which one starts like a row and, if there are images, is named like one."""
    folders, image_stems = set(), {name_key(image.stem) for image in images}
    for file in texts:
        is_new = file.parent not in folders and (name_key(file.stem) in image_stems or not image_stems)
        if is_new and _ROW.match(start_of(file, 400)):
            folders.add(file.parent)
    return [file for file in texts if file.parent in folders and file.name.lower() not in CLASS_LISTS]


def _read(
    labels: dict[Path, Path], names: dict[int, str] | None, skeleton: Skeleton | None, per_joint: int, options: Options
) -> Annotations:
    """`labels` gives each image's label file."""
    if bare := [image.name for image, file in labels.items() if not is_file(file)]:
        if len(bare) == len(labels):
            raise DataError(f"No image has a label file. The first was looked for at {next(iter(labels.values()))}.")
        warn(f"{len(bare)} images have no label file, so they count as showing no object: {first_few(bare)}.")
    pages = read_pages(labels, partial(_page, names, skeleton, per_joint), options.skip_bad)
    flags = {flag for page in pages for thing in page.things for *_, flag in thing.joints.values()}
    return assemble(pages, skeleton, (names or {}).values(), knows_hidden=2 in flags)


def _page(names: dict[int, str] | None, skeleton: Skeleton | None, per_joint: int, image: Path, file: Path) -> Page:
    if not is_file(image):
        raise DataError(f"{image} is listed but does not exist. Take it off the list.")
    page, seen = Page(file, image, image_size(image)), set()
    for number, line in enumerate(read_lines(file) if file.is_file() else (), 1):
        if words := tuple(line.split()):
            with reading(file, f"line {number}"):
                thing = _thing(numbers(words, "the row", len(words)), names, skeleton, per_joint, page.size)
            if words in seen or (thing.box[2:] <= thing.box[:2]).any():
                page.repairs["Skipped repeated rows" if words in seen else "Skipped empty boxes"] += 1
            else:
                page.things.append(thing)
            seen.add(words)
    return page


def _thing(
    row: np.ndarray, names: dict[int, str] | None, skeleton: Skeleton | None, per_joint: int, size: tuple[int, int]
) -> Thing:
    count, scale = len(skeleton or ()), np.array(size[::-1])
    is_polygon = not skeleton and len(row) >= 7 and len(row) % 2 == 1
    if len(row) != 5 + per_joint * count and not is_polygon:
        fix = f"{count} joints. Correct kpt_shape" if skeleton else "a box. For joints, give data.yaml a kpt_shape"
        raise DataError(f"found {len(row)} columns, expected {5 + per_joint * count} for {fix}.")
    if row[0] % 1 or row[0] < 0 or (names is not None and row[0] not in names):
        raise DataError(f"found the class {row[0]:g}, expected one of {first_few(list(names or range(9)))}. Name it.")
    name = f"class_{row[0]:.0f}" if names is None else names[int(row[0])]
    joints = row[5:].reshape(count, per_joint) if skeleton else np.zeros((0, 3))
    if per_joint == 2:
        joints = np.column_stack([joints, joints.any(1) & (joints >= 0).all(1)])
    shares = row[1:] if is_polygon else np.append(row[1:5], joints[joints[:, 2] > 0, :2])
    if (largest := np.abs(shares).max()) >= _LARGEST_SHARE:
        fix = "Divide pixels by the image's size" + (", or for joints give data.yaml a kpt_shape" if is_polygon else "")
        raise DataError(f"found {largest:g}, expected values in 0..1. {fix}.")
    if is_polygon:
        points = row[1:].reshape(-1, 2) * scale
        return Thing(name, np.append(points.min(0), points.max(0)), outline=[points.ravel().tolist()])
    centre, half = row[1:3] * scale, row[3:5] * scale / 2
    named = zip(skeleton.joints if skeleton else (), (joints * [*scale, 1]).tolist(), strict=True)
    return Thing(name, np.append(centre - half, centre + half), {joint: tuple(values) for joint, values in named})


def _skeleton(
    file: Path, description: dict[str, Any], classes: list[str], given: Skeleton | None
) -> tuple[Skeleton | None, int]:
    """The joints, and how many columns each has."""
    if not description.get("kpt_shape"):
        return given, 3
    count, per_joint = map(int, numbers(description["kpt_shape"], "kpt_shape", 2))
    if per_joint not in (2, 3) or not 0 < count <= MAX_JOINTS:
        raise DataError(f"kpt_shape must be [joints, 2] or [joints, 3], within the limit of {MAX_JOINTS} joints.")
    names, flip = description.get("kpt_names"), tuple(map(int, description.get("flip_idx") or ()))
    if isinstance(names, dict):
        if len({tuple(joints) for joints in names.values()}) > 1:
            raise DataError("the classes have different joints, but a model has one skeleton.")
        names = next(iter(names.values()), None)
    if isinstance(names, list):
        names = [label_text(name, "a joint's name") for name in names]
    if given is None and not names and flip == COCO.flip and classes == ["person"]:
        warn(f"{file} has no kpt_names. Its class and flip_idx are COCO's, so its joints are taken to be COCO's too.")
        given = COCO
    elif given is None and not names:
        warn(f"{file} has no kpt_names, so all {count} joints are new to every model. Add them, or pass skeleton=.")
    # Labelling tools write 0, 1, 2, ... when nobody told them of left and right.
    pairs = flip if flip != tuple(range(len(flip))) else None
    skeleton = given or Skeleton(names or [f"joint_{i}" for i in range(count)], flip=pairs)
    if len(skeleton) != count:
        raise DataError(f"kpt_shape has {count} joints, but {len(skeleton)} are named.")
    return skeleton, per_joint


def _listed_images(file: Path, path: str, entry: str, split: Split, disk: Spellings) -> list[Path]:
    """An entry names a folder or a list of images. `path` is often from another computer, and Roboflow adds "../"."""
    path, entry = path.replace("\\", "/"), entry.replace("\\", "/")
    beside = [file.parent / entry, file.parent / entry.removeprefix("../")]
    options = [file.parent / path / entry, beside[0], file.parent.parent / path / entry, beside[1]]
    found = next((Path(os.path.normpath(option)) for option in map(disk.find, options) if option), None)
    if found is None and split == "test":
        warn(f"{file}: skipped the test split, as {entry} does not exist.")
        return []
    if found is None:
        raise DataError(f"{entry} is neither under path nor beside this file. Write it relative to this file.")
    if found.is_dir():
        return find_images(found)
    names = [line.replace("\\", "/") for line in read_lines(found) if line]
    # CVAT puts "data/" before each.
    images = {name: disk.find_file(found.parent / name, found.parent / name.removeprefix("data/")) for name in names}
    return [image or found.parent / name for name, image in images.items()]


def _label_file(image: Path, disk: Spellings) -> Path:
    """In labels/ in place of the last images/, or else beside the image."""
    beside = image.parent / f"{image.stem}.txt"
    folder = next((parent for parent in image.parents if parent.name.lower() == "images"), None)
    mirrored = beside if folder is None else folder.with_name("labels") / beside.relative_to(folder)
    return disk.find_file(mirrored, beside) or mirrored


def write(annotations: Annotations, folder: Path) -> None:
    """Labels for images that already lie in `folder`/images/SPLIT/."""
    for sample in annotations:
        file = folder / "labels" / sample.image_path.relative_to(folder / "images").with_suffix(".txt")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(_rows(sample)), encoding="utf-8")
    if lost := sum(int(s.instances.ignore.sum()) for s in annotations if s.instances.ignore is not None):
        warn(f"YOLO's format has no crowd or difficult objects: left out {lost}.")
    outlines = [shape for s in annotations if s.instances.outlines for shape in s.instances.outlines.shapes if shape]
    if lost := sum(bool(annotations.skeleton) or not _is_one_polygon(shape) for shape in outlines):
        warn(f"YOLO's format holds one polygon for an object without joints: left out {lost} masks.")
    folders = {sample.split or "train": f"images/{sample.split or 'all'}" for sample in annotations}
    if all(sample.split is None for sample in annotations):
        folders["val"] = "images/all"
    description: dict[str, Any] = folders | {"names": dict(enumerate(annotations.class_names))}
    if skeleton := annotations.skeleton:
        joints = {label: list(skeleton.joints) for label in description["names"]}
        description |= {"kpt_shape": [len(skeleton), 3], "kpt_names": joints}
        description |= {"flip_idx": list(skeleton.flip)} if skeleton.flip else {}
    text = yaml.safe_dump(description, allow_unicode=True, sort_keys=False, default_flow_style=None)
    (folder / "data.yaml").write_text(text, encoding="utf-8")


def _is_one_polygon(outline: Any) -> bool:
    return isinstance(outline, list) and len(outline) == 1


def _rows(sample: Sample) -> Iterable[str]:
    objects, scale = sample.instances, np.array((sample.size or image_size(sample.image_path))[::-1])
    for one in objects if objects.ignore is None else objects[~objects.ignore]:
        low, high = one.boxes.double().numpy().reshape(2, 2) / scale
        values = np.append((low + high) / 2, high - low)
        if one.keypoints is not None:
            values = np.append(values, coco_flags(one)[0] / [*scale, 1])
        elif one.outlines and _is_one_polygon(one.outlines.shapes[0]):
            values = (np.reshape(one.outlines.shapes[0], (-1, 2)) / scale).ravel()  # type: ignore[arg-type]
        yield " ".join([str(int(one.class_indices())), *(f"{value:.8g}" for value in values)]) + "\n"
