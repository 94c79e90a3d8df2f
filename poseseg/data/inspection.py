"""What a data set holds, and what is wrong with it."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision.ops import box_iou

from poseseg.data.reading import read_annotations
from poseseg.data.samples import Annotations, Sample
from poseseg.drawing import contact_sheet
from poseseg.errors import DataError, PosesegWarning, first_few
from poseseg.files import PathLike, sha256
from poseseg.media import read_image

_RARE = 10
_MOST_COMPARED = 2000


@dataclass
class Inspection:
    """`suspects` are the readable samples that some problem names, and `sound` the other readable ones."""

    annotations: Annotations
    problems: list[str]
    suspects: list[Sample]
    sound: list[Sample]

    def objects(self) -> Counter[tuple[str, str | None]]:
        """How many there are of each class name in each split."""
        names = self.annotations.class_names
        return Counter((names[i], s.split) for s in self.annotations for i in s.instances.class_indices().tolist())

    def joints(self) -> dict[str, tuple[int, int]]:
        """How often each joint is labelled, and how often of those as hidden."""
        skeleton = self.annotations.skeleton
        counts = torch.zeros(2, len(skeleton or ()), dtype=torch.long)
        for people in (sample.instances for sample in self.annotations if skeleton):
            labelled = people.pose()[1] > 0
            counts[0] += labelled.sum(0)
            counts[1] += 0 if people.visibility is None else (labelled & (people.visibility < 0.5)).sum(0)
        return dict(zip(skeleton.joints if skeleton else (), map(tuple, counts.T.tolist()), strict=True))

    def sheet(self, count: int = 24) -> Image.Image:
        """Labels drawn on their photos: suspects first, then photos from all over the set."""
        shown = self.suspects[: count // 2 if self.sound else count]
        spread = np.linspace(0, len(self.sound) - 1, min(len(self.sound), count - len(shown)))
        shown += [self.sound[round(position)] for position in spread]
        if not shown:
            raise DataError("No image could be read, so there is nothing to draw.")
        pictures = (sample.instances.plot(sample.image_path) for sample in shown)
        return contact_sheet(pictures, [sample.image_path.name for sample in shown], columns=6, cell=320)


def inspect_annotations(path: PathLike, **options: Any) -> Inspection:
    """Read all that can be read, decode every image, and list the problems. `options` are `read_annotations`' own."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PosesegWarning)
        try:
            annotations = read_annotations(path, skip_bad=True, **options)
        except DataError as error:
            raise DataError("\n".join([*(str(warning.message) for warning in caught), str(error)])) from error
    problems = [str(warning.message) for warning in caught if warning.category is PosesegWarning]
    inspection, by_kind, by_content = Inspection(annotations, problems, [], []), defaultdict(list), defaultdict(list)
    for sample in annotations:
        try:
            sample.check_image()
            kinds = list(_label_problems(sample, read_image(sample.image_path).shape))
        except DataError as error:
            problems.append(str(error))
            continue
        (inspection.suspects if kinds else inspection.sound).append(sample)
        by_content[sha256(sample.image_path)].append(sample)
        for kind in kinds + ["labels by a model that nobody has signed off"] * sample.model_labelled:
            by_kind[kind].append(sample.image_path.name)
    for copies in (samples for samples in by_content.values() if len(samples) > 1):
        kind = "a copy in another split" if len({sample.split for sample in copies}) > 1 else "a copy"
        by_kind[kind].append(" = ".join(sample.image_path.name for sample in copies[:3]))
    problems += [f"{len(names)} images have {kind}: {first_few(names)}." for kind, names in by_kind.items()]
    problems += _set_problems(inspection)
    return inspection


def _label_problems(sample: Sample, shape: tuple[int, ...]) -> Iterator[str]:
    objects, limit = sample.instances, torch.tensor(shape[1::-1])
    low, high = objects.boxes.chunk(2, 1)
    if ((low < -0.1 * limit) | (high > 1.1 * limit)).any():
        yield "a box that reaches far outside the image"
    if (high - low < 2).any():
        yield "a box under 2 pixels wide or high"
    boxes, labels = objects.boxes[:_MOST_COMPARED], objects.class_indices()[:_MOST_COMPARED]
    if ((box_iou(boxes, boxes) > 0.95) & (labels == labels[:, None])).triu(1).any():
        yield "the same box twice"
    if objects.keypoints is not None:
        joints, scores = objects.pose()
        margin = 0.5 * (high - low).amax(1, keepdim=True)
        if (((joints < (low - margin)[:, None]) | (joints > (high + margin)[:, None])).any(2) & (scores > 0)).any():
            yield "a joint far outside its box"


def _set_problems(inspection: Inspection) -> Iterator[str]:
    counts, names = inspection.objects(), inspection.annotations.class_names
    totals = {name: sum(count for (other, _), count in counts.items() if other == name) for name in names}
    if rare := [f"{name!r} ({count})" for name, count in totals.items() if count < _RARE]:
        yield f"Classes with under {_RARE} objects, too few to learn or perhaps typing errors: {first_few(rare)}."
    spellings = Counter("".join(filter(str.isalnum, name.casefold())) for name in names)
    if alike := [name for name in names if spellings["".join(filter(str.isalnum, name.casefold()))] > 1]:
        yield f"Class names that differ only in case or punctuation: {first_few(alike)}."
    trained = {name for name, split in counts if split in ("train", None)}
    if trained and (untrained := [name for name in names if counts[name, "val"] and name not in trained]):
        yield f"Classes that are validated but never trained: {first_few(untrained)}."
    if never := [name for name, (labelled, _) in inspection.joints().items() if not labelled]:
        yield f"Joints that are never labelled: {first_few(never)}."
