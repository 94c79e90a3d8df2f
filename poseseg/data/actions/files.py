"""Skeleton files: our own .npz, and the pickles of pyskl and mmaction2."""

import json
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from poseseg.codecs.motion import Motion
from poseseg.data.actions.clips import Clip, Clips
from poseseg.data.actions.unpickling import load_plain
from poseseg.data.formats.common import reading, split_in
from poseseg.errors import DataError, first_few, warn
from poseseg.files import PathLike, replacing, tidy_name
from poseseg.limits import check_unpacked_size
from poseseg.structures import Skeleton

FORMAT_VERSION = 1
# Some pose models score a little above 1, but none this far.
_HIGHEST_RAW_SCORE = 20


def write_clips(clips: Clips, file: PathLike) -> None:
    """One compressed .npz file, without pickles."""
    empty = Motion(np.zeros(0), np.zeros((0, len(clips.skeleton), 2)), np.zeros((0, len(clips.skeleton))))
    times, keypoints, scores = map(np.concatenate, zip(empty, *(clip.motion for clip in clips.clips), strict=True))
    texts: dict[str, Any] = {
        f"{field}s": np.array([getattr(clip, field) or "" for clip in clips.clips], str)
        for field in ("name", "label", "video", "split")
    }
    with replacing(file) as temporary, temporary.open("wb") as stream:
        np.savez_compressed(
            stream,
            format_version=FORMAT_VERSION,
            skeleton=json.dumps(clips.skeleton.to_dict()),
            class_names=np.array(clips.class_names, str),
            lengths=np.array([len(clip.motion.times) for clip in clips.clips], int),
            times=times,
            keypoints=keypoints.astype(np.float32),
            scores=scores.astype(np.float32),
            **texts,
        )


def read_npz(file: Path, skeleton: Skeleton, frame_rate: float) -> Clips:
    """`skeleton` and `frame_rate` serve where the file has no `skeleton`, and `frames` in place of `times`."""
    content = _arrays(file)
    with reading(file, "the file"):
        if int(content.get("format_version", FORMAT_VERSION)) > FORMAT_VERSION:
            raise DataError(f"it has format version {content['format_version']}. Upgrade poseseg to open it.")
        skeleton = Skeleton.of(json.loads(content["skeleton"].item())) if "skeleton" in content else skeleton
        scores, lengths, labels = content["scores"], content["lengths"].astype(int), _texts(content["labels"])
        in_percent = scores.max(initial=0) > (1 if scores.dtype.kind in "iu" else _HIGHEST_RAW_SCORE)
        times = content["times"] if "times" in content else content["frames"] / frame_rate
        whole = Motion(times.astype(float), content["keypoints"], scores / (100 if in_percent else 1))
        if lengths.ndim != 1 or (lengths < 0).any() or {len(field) for field in whole} != {lengths.sum()}:
            raise DataError("lengths must add up to the number of rows in times, keypoints and scores. Correct it.")
        class_names = _texts(content["class_names"]) if "class_names" in content else sorted(set(labels))
        optional = (_texts(content[key]) if key in content else [""] * len(labels) for key in ("videos", "splits"))
        records = list(zip(lengths.cumsum(), lengths, _texts(content["names"]), labels, *optional, strict=True))
    clips = []
    for end, length, name, label, video, split in records:
        with reading(file, f"the clip {name!r}"):
            if label not in class_names:
                raise DataError(f"its label {label!r} is not in class_names. Add it.")
            if split and not split_in(split, whole=True):
                raise DataError(f"its split is {split!r}. Write train, val or test.")
            motion = whole.select(slice(end - length, end)).checked(skeleton)
        clips.append(Clip(name, label, motion, video or None, split_in(split)))
    return Clips(clips, class_names, skeleton)


def _arrays(file: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(file) as archive:
            check_unpacked_size(archive)
        with file.open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
            content = dict(arrays)
    except Exception as error:  # zipfile, zlib and NumPy raise many kinds on a damaged file
        raise DataError(f"{file}: not a readable .npz file of plain arrays ({error}). Save it again.") from error
    # Rows of no bytes cost a file nothing, however many it declares.
    if hollow := [key for key, array in content.items() if np.shape(array)[:1] > (0,) and not array.nbytes]:
        raise DataError(f"{file}: {hollow[0]} declares rows that hold nothing. Save it again.")
    return content


def _texts(array: np.ndarray) -> list[str]:
    return list(map(_text, array.tolist()))


def _text(value: Any) -> str:
    return tidy_name(value.decode() if isinstance(value, bytes) else str(value))


def read_pyskl(
    file: Path, skeleton: Skeleton, frame_rate: float, class_names: Sequence[str] | None, protocol: str | None
) -> Clips:
    """Of several people in a clip, the one with the highest total score is kept."""
    content, clips, crowded = load_plain(file), [], 0
    with reading(file, "the file"):
        records = content if isinstance(content, list) else content["annotations"]
        splits = {} if isinstance(content, list) else _splits(content.get("split", {}), protocol)
        names = list(class_names or map(str, sorted({int(record["label"]) for record in records})))
    for position, record in enumerate(records):
        with reading(file, f"annotations[{position}]"):
            name, label, points = _text(record["frame_dir"]), int(record["label"]), np.asarray(record["keypoint"])
            if class_names and label not in range(len(names)):
                raise DataError(f"label {label} has no name among the {len(names)} class_names.")
            if points.ndim != 4 or points.shape[3] != 2:
                raise DataError(f"keypoint must be people x frames x joints x 2, not {points.shape}. 3-D is not read.")
            scores = np.asarray(record["keypoint_score"] if "keypoint_score" in record else points.any(3))
            crowded += len(points) > 1
            if len(points) and (name in splits or not splits):
                best = scores.sum((1, 2), float).argmax()
                motion = Motion(np.arange(points.shape[1]) / frame_rate, points[best], scores[best]).checked(skeleton)
                clips.append(Clip(name, names[label] if class_names else str(label), motion, None, splits.get(name)))
    if crowded:
        warn(f"{file}: {crowded} clips have several people, of whom the clearest is used.")
    if len(clips) < len(records):
        warn(f"{file}: left out {len(records) - len(clips)} clips that have nobody in them or are in no split.")
    return Clips(clips, names, skeleton)


def _splits(lists: dict[str, list[str]], protocol: str | None) -> dict[str, Any]:
    """A file may hold several ways to split it: xsub_train and xview_train, or train1 and train2."""
    protocols: dict[str, dict[str, Any]] = {}
    for key, names in lists.items():
        if match := re.search(r"_?(train|val|test)_?", key, re.IGNORECASE):
            protocols.setdefault(key.replace(match[0], ""), {}).update(
                dict.fromkeys(map(_text, names), match[1].lower())
            )
    if protocol is None and len(protocols) < 2:
        return next(iter(protocols.values()), {})
    if protocol not in protocols:
        raise DataError(f"split has the protocols {first_few(list(protocols))}. Choose one with protocol=.")
    return protocols[protocol]
