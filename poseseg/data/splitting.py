"""Holding out validation images so that no video lies on both sides."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from poseseg.data.samples import Sample
from poseseg.files import is_file, sha256

# `poseseg label` puts this and a number before a name, to order the photos for review.
RANK_PREFIX = "rank"
_RANK = re.compile(rf"^{RANK_PREFIX}\d+_")
_ROBOFLOW_SUFFIX = re.compile(r"_(jpe?g|png)\.rf\.\w+$", re.IGNORECASE)
FRAME_NUMBER = re.compile(r"\d+(?=\D*$)")


def hold_out(samples: Sequence[Sample], fraction: float, seed: int) -> tuple[list[Sample], list[Sample]]:
    """Split into training and validation samples by whole videos.

    A video is what the labels say, or else the files in one folder whose names differ only in their last number.
    Where that makes a single video, a run of neighbouring frames is held out, and not scattered ones.
    A copy of a training image is not held out.
    """
    if fraction in (0, 1) or len(samples) < 2:
        return ([], list(samples)) if fraction == 1 else (list(samples), [])
    wanted, generator = max(1, round(fraction * len(samples))), random.Random(seed)
    videos: dict[str, list[Sample]] = defaultdict(list)
    for sample in sorted(samples, key=_natural_order):
        stem = FRAME_NUMBER.sub("", _own_stem(sample))
        videos[sample.video or str(sample.image_path.parent / stem)].append(sample)
    groups = list(videos.values())
    if len(groups) == 1:
        wanted = min(wanted, len(samples) - 1)
        start = generator.randrange(len(samples) - wanted + 1)
        held = groups[0][start : start + wanted]
    else:
        generator.shuffle(groups)
        held = []
        for group in groups:
            if len(held) + len(group) / 2 <= wanted and len(held) + len(group) < len(samples):
                held += group
        held = held or min(groups, key=len)
    paths = {sample.image_path for sample in held}
    paths = paths - _copies(paths, {sample.image_path for sample in samples} - paths) or paths
    return [s for s in samples if s.image_path not in paths], [s for s in samples if s.image_path in paths]


def _copies(paths: set[Path], others: set[Path]) -> set[Path]:
    """Those of `paths` whose content is also among the `others`. Only files of equal length are read."""
    ours, theirs = ({path: path.stat().st_size for path in group if is_file(path)} for group in (paths, others))
    lengths = set(ours.values()) & set(theirs.values())
    contents = {sha256(path) for path, length in theirs.items() if length in lengths}
    return {path for path, length in ours.items() if length in lengths and sha256(path) in contents}


def _own_stem(sample: Sample) -> str:
    return _RANK.sub("", _ROBOFLOW_SUFFIX.sub("", sample.image_path.stem))


def _natural_order(sample: Sample) -> str:
    return natural_key(str(sample.image_path.parent / _own_stem(sample)))


def natural_key(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)
