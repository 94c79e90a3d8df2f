"""The one type at which all sources of actions meet, and how to split it."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from poseseg.codecs.motion import Motion
from poseseg.data.samples import Split
from poseseg.data.splitting import FRAME_NUMBER, natural_key
from poseseg.structures import Skeleton

_RUNS = 10


@dataclass(frozen=True)
class Clip:
    """One person doing one thing. `video` is what the clip was cut from, where that is known."""

    name: str
    label: str
    motion: Motion
    video: str | None = None
    split: Split | None = None


@dataclass(frozen=True, repr=False)
class Clips:
    """Clips that share a skeleton."""

    clips: list[Clip]
    class_names: list[str]
    skeleton: Skeleton

    def __repr__(self) -> str:
        return f"Clips({dict(Counter(clip.label for clip in self.clips))}, skeleton={self.skeleton})"


def hold_out_clips(clips: Sequence[Clip], fraction: float, seed: int) -> tuple[list[Clip], list[Clip]]:
    """Split by whole videos, with about the `fraction` of each class held out.

    A video is what the clips say, or else those whose names differ only in their last number. One that has nine tenths
    of a class cannot go to either side, and is cut into runs of neighbours.
    """
    if fraction in (0, 1):
        return ([], list(clips)) if fraction else (list(clips), [])
    totals, videos = Counter(clip.label for clip in clips), defaultdict(list)
    for i in sorted(range(len(clips)), key=lambda i: natural_key(clips[i].name)):
        videos[clips[i].video or FRAME_NUMBER.sub("", clips[i].name)].append(i)
    groups = []
    for video in videos.values():
        too_much = any(count > 0.9 * totals[label] for label, count in Counter(clips[i].label for i in video).items())
        runs = [run.tolist() for run in np.array_split(video, min(len(video), _RUNS) if too_much else 1)]
        groups += [(run, Counter(clips[i].label for i in run)) for run in runs]
    random.Random(seed).shuffle(groups)

    held: set[int] = set()
    counts: Counter[str] = Counter()
    for for_missing_classes in (False, True):
        for run, more in sorted(groups, key=lambda group: len(group[0]) * for_missing_classes):
            fits = all(counts[label] + count / 2 <= fraction * totals[label] for label, count in more.items())
            wanted = not all(counts[label] for label in more) if for_missing_classes else fits
            if wanted and run[0] not in held and all(counts[label] + n < totals[label] for label, n in more.items()):
                held.update(run)
                counts += more
    return [c for i, c in enumerate(clips) if i not in held], [c for i, c in enumerate(clips) if i in held]
