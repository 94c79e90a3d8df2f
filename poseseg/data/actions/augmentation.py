"""Random windows of a clip, as another camera and a noisier pose model might have given them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from poseseg.codecs.motion import Motion, MotionCodec
from poseseg.data.actions import made_up
from poseseg.structures import Skeleton
from poseseg.structures.anatomy import is_lower_body

CALM_CLASS, FALL_CLASS = "ordinary", "falling"


@dataclass
class MotionAugmentation:
    """Size and place need no varying, as the window is normalised.

    Args:
        rotation: The largest turn in degrees.
        stretch: The largest factor between the changes of width and height.
        speed: The largest factor by which to hasten or slow a clip.
        flip_probability: How often to mirror.
        noise: The largest standard deviation of a joint's position, as a share of the person's size.
        missing_probability: How often to drop the legs; as often, all beyond an edge, and a stretch of frames.
        made_up_probability: Where there is a class "ordinary": how often to try to make another motion of a clip.
            A held pose, a bow, and a fall that is played backwards or recovered from are ordinary; a lying pose that
            drops is "falling".
    """

    rotation: float = 12.0
    stretch: float = 1.25
    speed: float = 1.2
    flip_probability: float = 0.5
    noise: float = 0.03
    missing_probability: float = 0.15
    made_up_probability: float = 0.4

    def apply(
        self,
        motion: Motion,
        label: str,
        class_names: Sequence[str],
        skeleton: Skeleton,
        codec: MotionCodec,
        generator: np.random.Generator,
    ) -> tuple[np.ndarray | None, str]:
        """A window (3, T, K), or None if too little is left of the clip; and its label."""
        noise = self.noise
        if CALM_CLASS in class_names and generator.random() < self.made_up_probability:
            other, other_label = _made_up(motion, label, skeleton, generator)
            if other is not None and other_label in class_names:
                # A pose model is at its worst on people who lie, as many of these do.
                motion, label, noise = other, other_label, noise * generator.uniform(1, 2)
        motion = motion._replace(times=motion.times * self.speed ** generator.uniform(-1, 1))
        end = generator.choice(
            codec.eventful_ends(motion, 0 if label == CALM_CLASS and generator.random() < 0.4 else 0.7)
        )
        motion = motion.select((motion.times > end - 1.2 * codec.seconds) & (motion.times <= end))
        # Between 6 and 15 poses a second, as a monitor takes them.
        ticks = np.floor((end - motion.times) * generator.uniform(6, 15) + 0.999)
        motion = motion.select(np.diff(ticks, prepend=np.inf) != 0)
        motion = self._with_gaps(
            self._with_noise(self._viewed(motion, skeleton, generator), noise, skeleton, generator), skeleton, generator
        )
        return codec.encode(motion, end), label

    def _viewed(self, motion: Motion, skeleton: Skeleton, generator: np.random.Generator) -> Motion:
        turn = cv2.getRotationMatrix2D((0, 0), generator.uniform(-1, 1) * self.rotation, 1)[:, :2]
        points, scores = motion.keypoints @ turn * [self.stretch ** generator.uniform(-1, 1), 1], motion.scores
        if skeleton.flip is not None and generator.random() < self.flip_probability:
            points, scores = points[:, skeleton.flip] * [-1, 1], scores[:, skeleton.flip]
        return Motion(motion.times, points, scores)

    def _with_noise(self, motion: Motion, most: float, skeleton: Skeleton, generator: np.random.Generator) -> Motion:
        level, points = generator.random() ** 2, motion.keypoints
        size = np.ptp(points[motion.known()], axis=0).max() if motion.known().any() else 0
        size = min(size, np.median(np.ptp(np.nan_to_num(points), axis=1).max(1)))
        # Mostly jitter; now and then a joint jumps, or a whole pose, or left and right swap.
        jumps = 1 + 6 * ((generator.random(points.shape[:2]) < 0.04) | (generator.random((len(points), 1)) < 0.03))
        points = points + generator.normal(0, most * level * size, points.shape) * jumps[..., None]
        if skeleton.flip is not None and most:
            swapped = generator.random(len(points)) < 0.15 * level
            points[swapped] = points[swapped][:, skeleton.flip]
        lost = generator.random(motion.scores.shape) < 0.3 * level * bool(most)
        return Motion(motion.times, points, motion.scores * ~lost)

    def _with_gaps(self, motion: Motion, skeleton: Skeleton, generator: np.random.Generator) -> Motion:
        times, points, scores = motion
        legs, edge, gap = generator.random(3) < self.missing_probability
        if legs:
            spared = "hip" if generator.random() < 0.6 else "/"
            scores = scores * [not is_lower_body(name) or spared in name.lower() for name in skeleton.joints]
        if edge:
            along = points @ np.array([(0, 1), (0, 1), (0, -1), (1, 0), (-1, 0)])[generator.integers(5)]
            scores = scores * (along <= np.nanquantile(along, generator.uniform(0.65, 0.95)))
        if gap:
            scores = scores * (np.abs(times - generator.choice(times)) > generator.uniform(0.1, 0.3))[:, None]
        return Motion(times, points, scores)


def _made_up(
    motion: Motion, label: str, skeleton: Skeleton, generator: np.random.Generator
) -> tuple[Motion | None, str]:
    draw = generator.random()
    if draw < 0.25:
        return made_up.still(motion, generator), CALM_CLASS
    if draw < 0.5:
        return made_up.backwards(motion) if label in (FALL_CLASS, CALM_CLASS) else None, CALM_CLASS
    if label == FALL_CLASS:
        return made_up.recovered(motion, skeleton, generator), CALM_CLASS
    if (drop := made_up.dropping(motion, skeleton, generator)) is not None:
        return drop, FALL_CLASS
    return made_up.bowing(motion, skeleton, generator) if label == CALM_CLASS else None, CALM_CLASS
