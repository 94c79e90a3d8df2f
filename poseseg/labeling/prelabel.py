"""From photos and videos to Labelme files."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image

from poseseg.data import Sample
from poseseg.data.formats import labelme
from poseseg.data.splitting import RANK_PREFIX
from poseseg.errors import DataError, warn
from poseseg.files import PathLike, Spellings, distinct_names, replacing, sha256
from poseseg.media import IMAGE_SUFFIXES, find_files, save_image
from poseseg.media.video import VIDEO_SUFFIXES, read_frames
from poseseg.structures import Instances
from poseseg.structures.outlines import Outlines
from poseseg.tasks.prediction import Predictor

_LABEL_SUFFIXES = (".json", ".xml", ".txt")
_JOINT_THRESHOLD = 0.3


@dataclass
class Labelling:
    """`written` holds each new label file and the model's certainty in 0..1, least certain first."""

    written: list[tuple[Path, float]] = field(default_factory=list)
    already_labelled: list[Path] = field(default_factory=list)
    unreadable: list[Path] = field(default_factory=list)


def prelabel(
    model: Predictor,
    sources: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    limit: int | None = None,
    every: float = 1.0,
    progress: Callable[[Iterator[Instances], int], Iterable[Instances]] = lambda results, count: results,
    **options: Any,
) -> Labelling:
    """Write a Labelme file, flagged as model-labelled, for each photo that has no label file. Nothing is overwritten.

    Args:
        sources: Photos, videos, folders or glob patterns.
        output: Copy the photos to this folder, under names that Labelme lists least certain first. Without it the
            labels go beside the photos. Videos need it.
        limit: Label only this many photos, the least certain.
        every: Seconds between the frames that are taken from a video.
        options: For the model's `predict`.
    """
    if (limit is not None and limit < 1) or every < 0:
        raise ValueError("limit must be at least 1, and every at least 0.")
    files = find_files(sources, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
    folder = None if output is None else Path(output).expanduser().absolute()
    if folder is None and (videos := [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES]):
        raise ValueError(f"{videos[0]} is a video. Name an output folder for its frames.")
    outcome = Labelling()
    with tempfile.TemporaryDirectory() as frames:
        names = dict(_photos(files, Path(frames), every, outcome))
        copied = (
            {sha256(file) for file in folder.glob("*.*") if file.suffix.lower() in IMAGE_SUFFIXES} if folder else set()
        )
        waiting: list[Path] = []
        disk = Spellings()
        for photo in names:
            has_labels = disk.find_file(*map(photo.with_suffix, _LABEL_SUFFIXES))
            (outcome.already_labelled if has_labels or (copied and sha256(photo) in copied) else waiting).append(photo)
        answers = []
        for photo, found in zip(waiting, progress(model.predict_each(waiting, **options), len(waiting)), strict=True):
            if found.error or found.image is None:
                outcome.unreadable.append(photo)
            else:
                answers.append((certainty(found), photo, _as_labels(found, found.image.shape)))
        for rank, (sureness, photo, labels) in enumerate(sorted(answers, key=lambda answer: answer[0])[:limit], 1):
            image = photo if folder is None else folder / f"{RANK_PREFIX}{rank:05}_{names[photo]}{photo.suffix}"
            if _write(photo, Sample(image, labels, model_labelled=True), sureness):
                outcome.written.append((image.with_suffix(".json"), sureness))
    return outcome


def certainty(found: Instances) -> float:
    """The score of the most doubtful object or pose. 0 if nothing was found, as something may have been missed."""
    return float((found.scores if found.keypoints is None else found.pose_scores).min()) if len(found) else 0.0


def _photos(files: list[Path], frames: Path, every: float, outcome: Labelling) -> Iterator[tuple[Path, str]]:
    """Each photo and video frame, with a name that no other has."""
    for file, relative in zip(files, distinct_names(files), strict=True):
        name = "_".join(relative.parts)
        if file.suffix.lower() not in VIDEO_SUFFIXES:
            yield file, name
            continue
        try:
            for frame in read_frames(file, every):
                path = frames / relative / f"{frame.number:07}.jpg"
                save_image(Image.fromarray(frame.image), path)
                yield path, f"{name}_{path.stem}"
        except DataError as error:
            warn(str(error))
            outcome.unreadable.append(file)


def _as_labels(found: Instances, shape: tuple[int, ...]) -> Instances:
    """Without the pixels, and without the joints that the model is unsure of or puts outside the photo."""
    labels = found.with_fields(image=None)
    if (masks := found.masks) is not None:
        outlines = Outlines([_polygons(mask) for mask in masks.numpy()], (shape[0], shape[1]))
        labels = labels.with_fields(masks=None, outlines=outlines)
    if found.keypoints is None:
        return labels
    joints, scores = found.pose()
    inside = ((joints >= 0) & (joints <= torch.tensor(shape[1::-1]))).all(2)
    return labels.with_fields(keypoint_scores=(inside & (scores >= _JOINT_THRESHOLD)).float())


def _polygons(mask: np.ndarray) -> list[list[float]]:
    """Few corners, which Labelme lets a person drag; a mask's pixels it does not."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    corners = (cv2.approxPolyDP(contour, 0.003 * cv2.arcLength(contour, True), True) for contour in contours)
    return [(polygon + 0.5).ravel().tolist() for polygon in corners if len(polygon) >= 3]


def _write(photo: Path, sample: Sample, sureness: float) -> bool:
    """Files are only ever created: someone may have saved labels while the model ran."""
    try:
        if sample.image_path != photo:
            with replacing(sample.image_path, ".partial", overwrite=False) as copy:
                shutil.copyfile(photo, copy)
        text = json.dumps(labelme.content_of(sample, certainty=round(sureness, 3)), indent=1)
        with replacing(sample.image_path.with_suffix(".json"), ".partial", overwrite=False) as file:
            file.write_text(text, encoding="utf-8")
    except FileExistsError as error:
        warn(f"{photo} got no labels, because {error.filename} exists.")
        return False
    return True
