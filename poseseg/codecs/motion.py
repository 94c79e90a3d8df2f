"""One person's poses over time, as the fixed window that an action model takes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from poseseg.errors import DataError, first_few
from poseseg.structures import Skeleton

JOINT_THRESHOLD = 0.3
_FEWEST_POSES = 4
_LONGEST_GAP = 0.3  # seconds from a sighting, beyond which a joint counts as missing


class Motion(NamedTuple):
    """`times` (T,) in rising seconds, `keypoints` (T, K, 2) in pixels and their `scores` (T, K) in 0..1."""

    times: np.ndarray
    keypoints: np.ndarray
    scores: np.ndarray

    @staticmethod
    def of_frames(frames: Iterable[tuple[float, np.ndarray, np.ndarray]]) -> "Motion":
        """From each frame's time, keypoints (K, 2) and scores (K,)."""
        return Motion(*map(np.array, zip(*frames, strict=True)))

    def select(self, frames: Any) -> "Motion":
        return Motion(*(field[frames] for field in self))

    def checked(self, skeleton: Skeleton) -> "Motion":
        times, keypoints, scores = self
        if keypoints.shape != (len(times), len(skeleton), 2) or scores.shape != keypoints.shape[:2]:
            raise DataError(
                f"The keypoints are {keypoints.shape} and their scores {scores.shape}, but {len(times)} frames of this "
                f"skeleton are {(len(times), len(skeleton), 2)}. Name other joints with skeleton=."
            )
        if not (np.isfinite(times).all() and (np.diff(times) > 0).all()):
            raise DataError("The times must rise from frame to frame.")
        return Motion(times, keypoints.astype(np.float32), scores.astype(np.float32))

    def renamed(self, own: Skeleton, wanted: Skeleton) -> "Motion":
        """With the joints of another skeleton, matched by name. Those that it lacks get the score 0."""
        if own.joints == wanted.joints:
            return self
        sources = require_shared_joints(own, wanted)
        columns = [source or 0 for source in sources]
        return Motion(
            self.times, self.keypoints[:, columns], self.scores[:, columns] * [s is not None for s in sources]
        )

    def known(self) -> np.ndarray:
        """(T, K) which joints can be trusted. None can in a frame where under a fifth of them could."""
        known = (self.scores >= JOINT_THRESHOLD) & np.isfinite(self.keypoints).all(2)
        return known & (known.mean(1, keepdims=True) >= 0.2)


def require_shared_joints(given: Skeleton, wanted: Skeleton) -> list[int | None]:
    """Where each wanted joint is among the given ones, which must have at least half of them."""
    sources = given.find(wanted.joints)
    if len(missing := [name for name, i in zip(wanted.joints, sources, strict=True) if i is None]) > len(wanted) / 2:
        raise DataError(f"The action model reads joints that the poses lack: {first_few(missing)}. They have {given}.")
    return sources


@dataclass(frozen=True)
class MotionCodec:
    """Windows of so many `frames`, spread evenly over so many `seconds` whatever the video's rate."""

    frames: int
    seconds: float

    def encode(self, motion: Motion, end: float) -> np.ndarray | None:
        """The window before `end` as (3, frames, K): x, y and whether the joint was seen. None on too little evidence.

        One box round the whole window becomes -1..1, which removes size and place but keeps the travel of a fall.
        A joint is interpolated across its gaps; one that is never seen moves with the middle of the others.
        """
        motion = motion.select((motion.times >= end - self.seconds - _LONGEST_GAP) & (motion.times <= end + 1e-6))
        known = motion.known()
        seen = motion.times[known.any(1)]
        if len(seen) < _FEWEST_POSES or seen[-1] - seen[0] < self.seconds / 4:
            return None
        moments = np.linspace(end - self.seconds, end, self.frames)
        window, ever = np.zeros((3, self.frames, known.shape[1]), np.float32), known.any(0)
        for joint in np.flatnonzero(ever):
            times, points = motion.times[known[:, joint]], motion.keypoints[known[:, joint], joint]
            window[:2, :, joint] = np.interp(moments, times, points[:, 0]), np.interp(moments, times, points[:, 1])
        window[2] = (np.abs(moments[:, None] - motion.times) <= _LONGEST_GAP) @ known
        window[:2, :, ~ever] = window[:2, :, ever].mean(2, keepdims=True)
        low, high = window[:2].min((1, 2), keepdims=True), window[:2].max((1, 2), keepdims=True)
        window[:2] = (window[:2] - (low + high) / 2) / max((high - low).max() / 2, 1e-6)
        return window

    def most_eventful(self, motion: Motion) -> np.ndarray | None:
        """The one window that stands for a whole clip."""
        return self.encode(motion, ends[-1]) if len(ends := self.eventful_ends(motion)) else None

    def eventful_ends(self, motion: Motion, share: float = 1.0) -> np.ndarray:
        """Ends of the windows in which the joints travel at least a `share` of the most that they do in any.

        A clip's label is of what happens in it, and not of the waiting before and after.
        """
        known = motion.known()
        motion, known = motion.select(known.any(1)), known[known.any(1)]
        if not len(motion.times):
            return motion.times
        (ends,) = np.nonzero(motion.times - motion.times[0] >= min(0.6 * self.seconds, np.ptp(motion.times)) - 1e-6)
        starts = np.searchsorted(motion.times, motion.times[ends] - self.seconds)
        both, steps = known[ends] & known[starts], motion.keypoints[ends] - motion.keypoints[starts]
        travel = np.where(both, np.linalg.norm(steps, axis=2), 0).sum(1) / both.sum(1).clip(1)
        return motion.times[ends[travel >= share * travel.max()]]
