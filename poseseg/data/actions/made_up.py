"""Motions that a set of clips usually lacks, made from those that it has.

Acted falls come without their near misses, so a model would learn that whoever leans over is falling.
"""

import numpy as np

from poseseg.codecs.motion import Motion
from poseseg.structures import Skeleton
from poseseg.structures.anatomy import is_lower_body, side_and_part

_TIMES = np.arange(45) / 15


def still(motion: Motion, generator: np.random.Generator) -> Motion:
    """One pose, held."""
    return motion.select(np.full(len(_TIMES), generator.integers(len(motion.times))))._replace(times=_TIMES)


def backwards(motion: Motion) -> Motion:
    """Getting up, if the motion is a fall."""
    reversed_ = motion.select(slice(None, None, -1))
    return reversed_._replace(times=-reversed_.times)


def recovered(fall: Motion, skeleton: Skeleton, generator: np.random.Generator) -> Motion | None:
    """A fall's beginning, up to where the hips start to sink; then a pause, and the way back."""
    if not (hips := _joints(skeleton, "hip")):
        return None
    fall = fall.select(fall.known()[:, hips].all(1))
    if len(fall.times) < 8:
        return None
    sunk = fall.keypoints[:, hips, 1].mean(1) - fall.keypoints[0, hips, 1].mean()
    turn = int(np.argmax(sunk > generator.uniform(0.1, 0.35) * sunk.max()))
    if turn < 4 or sunk.max() < 0.15 * np.ptp(fall.keypoints[0, fall.known()[0]], axis=0).max():
        return None
    frames = np.concatenate([range(turn), np.full(generator.integers(1, 20), turn - 1), range(turn - 1, -1, -1)])
    return fall.select(frames)._replace(times=np.arange(len(frames)) * np.median(np.diff(fall.times)))


def bowing(motion: Motion, skeleton: Skeleton, generator: np.random.Generator) -> Motion | None:
    """An upright pose bends at the hips, as to pick something up, seen from any side."""
    held = still(motion, generator)
    if (torso := _torso(held, skeleton)) is None or -torso[1][1] < abs(torso[1][0]):
        return None
    hips, spine = torso
    angle, view = generator.uniform(0.6, 1.8) * _ramp(generator.uniform(0.4, 1.4), generator), generator.uniform(-1, 1)
    # Each joint swings about the hips by its height above them; the arms hang from the shoulders.
    arms = _joints(skeleton, "elbow", "wrist", "hand")
    heights = (hips[1] - held.keypoints[0, :, 1]) * [not is_lower_body(name) for name in skeleton.joints]
    heights[arms] = -spine[1] * generator.uniform(0.6, 1)
    swing = np.column_stack([np.sin(angle) * np.sin(view * np.pi / 2), 1 - np.cos(angle)])
    return held._replace(keypoints=held.keypoints + swing[:, None] * heights[:, None])


def dropping(motion: Motion, skeleton: Skeleton, generator: np.random.Generator) -> Motion | None:
    """A lying pose drops by the height of a bed or a bench."""
    held = still(motion, generator)
    if (torso := _torso(held, skeleton)) is None or abs(torso[1][0]) < 1.5 * abs(torso[1][1]):
        return None
    length, points = np.linalg.norm(torso[1]), held.keypoints[0]
    # One end of the body may go first.
    lags = generator.uniform(-0.1, 0.1) * np.nan_to_num(points[:, 0] - torso[0][0]) / length
    progress = _ramp(generator.uniform(0.4, 0.9), generator, lags)[..., None]
    travel = length * np.array([generator.uniform(-0.4, 0.4), generator.uniform(0.9, 1.8)])
    return held._replace(keypoints=held.keypoints + progress * travel)


def _joints(skeleton: Skeleton, *parts: str) -> list[int]:
    return [i for i, name in enumerate(skeleton.joints) if side_and_part(name)[1] in parts]


def _torso(motion: Motion, skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray] | None:
    """In the first frame: the middle of the hips, and the way from there to the shoulders."""
    hips, shoulders = _joints(skeleton, "hip"), _joints(skeleton, "shoulder")
    if not (hips and shoulders and motion.known()[0, hips + shoulders].all()):
        return None
    low, high = motion.keypoints[0, hips].mean(0), motion.keypoints[0, shoulders].mean(0)
    return (low, high - low) if (high != low).any() else None


def _ramp(seconds: float, generator: np.random.Generator, lags: np.ndarray | None = None) -> np.ndarray:
    """From 0 smoothly to 1: (T,), or (T, K) with a lag for each joint."""
    times = _TIMES - generator.uniform(0.3, 1.5)
    return (1 - np.cos(np.pi * np.clip((times if lags is None else times[:, None] - lags) / seconds, 0, 1))) / 2
