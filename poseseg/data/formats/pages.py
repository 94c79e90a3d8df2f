"""What the formats with one label file per image share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from poseseg.data.formats.common import split_in
from poseseg.data.samples import Annotations, Sample, labelled_instances
from poseseg.errors import DataError, first_few, warn
from poseseg.files import name_key
from poseseg.media import DRAWN_MARK, IMAGE_SUFFIXES, files_under
from poseseg.ops.oks import BODY_SHARE_OF_BOX
from poseseg.structures import Skeleton
from poseseg.structures.outlines import Outline, Outlines

Content = TypeVar("Content")
_FEW_FOLDERS = 20


@dataclass
class Thing:
    """One labelled object. `joints` gives x, y and COCO's flag by name."""

    name: str
    box: np.ndarray
    joints: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    outline: Outline = field(default_factory=list)
    ignore: bool = False


@dataclass
class Page:
    """One image's label file. `repairs` counts what had to be left out of it or mended, by kind."""

    file: Path
    image: Path
    size: tuple[int, int]
    things: list[Thing] = field(default_factory=list)
    repairs: Counter[str] = field(default_factory=Counter)
    notes: dict[str, Any] = field(default_factory=dict)


def read_pages(contents: dict[Path, Content], read: Callable[[Path, Content], Page], skip_bad: bool) -> list[Page]:
    """Read every file, so that one message can tell of all that are wrong."""
    pages, problems = [], []
    repairs: dict[str, list[str]] = defaultdict(list)
    for file, content in contents.items():
        try:
            pages.append(read(file, content))
        except DataError as error:
            problems.append(str(error))
    if problems and not skip_bad:
        listed = first_few([f"\n{problem}" for problem in problems], 3)
        raise DataError(f"{len(problems)} label files cannot be used; `poseseg inspect` lists them all:{listed}")
    for problem in problems:
        warn(problem)
    for page in pages:
        for kind, count in page.repairs.items():
            repairs[kind] += [page.file.name] * count
    for kind, names in repairs.items():
        warn(f"{kind}: {len(names)}, in {first_few(list(dict.fromkeys(names)))}.")
    return pages


def assemble(
    pages: Sequence[Page], skeleton: Skeleton | None, class_names: Iterable[str] = (), knows_hidden: bool = True
) -> Annotations:
    """Classes that are not in `class_names` follow them in alphabetical order."""
    names = list(dict.fromkeys([*class_names, *sorted({thing.name for page in pages for thing in page.things})]))
    labels = {name: i for i, name in enumerate(names)}
    spellings = list({name for page in pages for thing in page.things for name in thing.joints})
    columns = dict(zip(spellings, skeleton.find(spellings), strict=True)) if skeleton else {}
    has_masks = any(thing.outline for page in pages for thing in page.things)
    samples = []
    for page in pages:
        things = page.things
        boxes, joints = np.reshape([t.box for t in things], (-1, 4)), np.zeros((len(things), len(skeleton or ()), 3))
        for row, thing in zip(joints, things, strict=True):
            for name, joint in thing.joints.items():
                row[columns[name]] = joint
        instances = labelled_instances(
            boxes,
            names,
            [labels[thing.name] for thing in things],
            skeleton,
            joints if skeleton else None,
            knows_hidden,
            areas=(boxes[:, 2:] - boxes[:, :2]).prod(1) * (BODY_SHARE_OF_BOX if skeleton else 1),
            ignore=np.array([thing.ignore for thing in things]),
        )
        instances.outlines = Outlines([thing.outline for thing in things], page.size) if has_masks else None
        video, by_model = page.notes.get("video"), page.notes.get("model_labelled", False)
        samples.append(Sample(page.image, instances, page.size, video=video, model_labelled=by_model))
    return Annotations(samples, names, skeleton)


def images_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if _is_image(path)]


def _is_image(path: Path) -> bool:
    return (
        path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".") and not path.stem.endswith(DRAWN_MARK)
    )


def match_images(files: Sequence[Path], root: Path, images: Path | None) -> dict[Path, list[Path]]:
    """For each label file, the images of its stem in the one folder that goes with its own.

    The names inside label files are often stale. Without `images`, the folder is the labels' own, or else the most
    alike under `root` or beside it.
    """
    by_folder = defaultdict(list)
    for file in files:
        by_folder[file.parent].append(file)
    matched: dict[Path, list[Path]] = {}
    everywhere = None
    for folder, group in by_folder.items():
        stems = {name_key(file.stem) for file in group}
        candidates = [] if images else [image for image in images_in(folder) if name_key(image.stem) in stems]
        if not candidates:
            everywhere = everywhere or _ImageIndex(root, images)
            candidates = _best_folder(folder, everywhere.candidates(folder, stems))
        by_stem = _by_stem(sorted(candidates))
        matched |= {file: named(by_stem[name_key(file.stem)], file.stem) for file in group}
    return matched


def named(images: list[Path], stem: str) -> list[Path]:
    """Of a.jpg and A.jpg, the one that is spelt exactly so, if there is one."""
    return [image for image in images if image.stem == stem] or images


def _by_stem(images: Iterable[Path]) -> dict[str, list[Path]]:
    by_stem = defaultdict(list)
    for image in images:
        by_stem[name_key(image.stem)].append(image)
    return by_stem


class _ImageIndex:
    """The images under a data set's folder or beside it."""

    def __init__(self, root: Path, images: Path | None) -> None:
        found = list(filter(_is_image, files_under(images or root)))
        if not found and images is None:  # labels/ was given, or labels/train/
            folders = [*root.parent.glob("*/"), root.parent, root.parent.parent / "images" / root.name]
            found = [image for folder in dict.fromkeys(folders) if folder.is_dir() for image in images_in(folder)]
        by_folder = defaultdict(list)
        for image in found:
            by_folder[image.parent].append(image)
        self._all, self._in_folder = _by_stem(found), {folder: _by_stem(own) for folder, own in by_folder.items()}
        self._folders_with = defaultdict(list)
        for folder in by_folder:
            for part in set(folder.parts):
                self._folders_with[part].append(folder)

    def candidates(self, labels: Path, stems: set[str]) -> list[Path]:
        """Where every video's folder has a 0001.jpg, only those count that share a rare name with the labels' path."""
        sharing = (folders for part in labels.parts if len(folders := self._folders_with[part]) <= _FEW_FOLDERS)
        near = [self._in_folder[folder] for folder in dict.fromkeys(chain.from_iterable(sharing))]
        found = [image for index in near for stem in stems for image in index.get(stem, ())]
        return found or [image for stem in stems for image in self._all.get(stem, ())]


def _best_folder(labels: Path, candidates: list[Path]) -> list[Path]:
    counts = Counter(image.parent for image in candidates)

    def likeness(folder: Path) -> tuple[int, ...]:
        other_split = None not in (splits := (split_in(folder.name), split_in(labels.name))) and splits[0] != splits[1]
        shared = len(set(folder.parents) & set(labels.parents)), len(set(folder.parts) & set(labels.parts))
        return -other_split, *shared, counts[folder], "image" in folder.name.lower() or "img" in folder.name.lower()

    best, *others = sorted(counts, key=likeness, reverse=True) or [labels]
    if others and likeness(others[0]) == likeness(best):
        raise DataError(f"{best} and {others[0]} both hold the images of {labels}. Choose one with images=.")
    return [image for image in candidates if image.parent == best]


def one_image(file: Path, candidates: list[Path], stated_name: str = "") -> Path:
    """Of a.jpg and a.png, the one that the label file names."""
    suffix = Path(stated_name.strip()).suffix.lower()
    first, *others = [image for image in candidates if image.suffix.lower() == suffix] or candidates
    if others:
        raise DataError(f"{file}: it could belong to {first.name} or to {others[0].name}. Rename one of them.")
    return first


def with_images(matches: dict[Path, list[Path]]) -> dict[Path, list[Path]]:
    """The label files whose image was found."""
    lost = [file for file, images in matches.items() if not images]
    if lost and len(lost) == len(matches):
        raise DataError(f"No image goes with {lost[0]} or the files beside it. If they are elsewhere, pass images=.")
    if lost:
        warn(f"Skipped {len(lost)} label files whose image is missing: {first_few([file.name for file in lost])}.")
    return {file: images for file, images in matches.items() if images}


def unlabelled_neighbours(labelled: Iterable[Path]) -> list[Path]:
    """The other images in the folders of these."""
    known = set(labelled)
    return [
        image for folder in sorted({path.parent for path in known}) for image in images_in(folder) if image not in known
    ]
