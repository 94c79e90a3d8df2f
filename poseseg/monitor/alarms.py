"""From the probabilities of actions to one alarm for each episode."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poseseg.data.actions.augmentation import FALL_CLASS

# Seconds for which an action must last. A few quick steps are not running.
_DURATIONS = {"running": 1.0}
_USUAL_DURATION = 0.2
_QUIET = 2.0  # seconds without the action that end an episode
_SURE = 0.8  # enough for an action that the end of its track cuts short
_LOST_ON_THE_FLOOR = 30.0  # seconds for which someone who fell may be found again under a new id


class Alarm(NamedTuple):
    """The action was first seen at `start`, and had lasted long enough at `time`; both in seconds.

    `score` is its highest probability between the two, and `box` the person's last one.
    """

    action: str
    track_id: int
    start: float
    score: float
    time: float
    box: tuple[float, ...]


class AlarmEnd(NamedTuple):
    """The episode of an alarm is over, at `time`: the action stopped, the person got up or left, or the video ended."""

    alarm: Alarm
    time: float


@dataclass
class _Streak:
    start: float
    time: float
    score: float
    box: np.ndarray


@dataclass
class _Episode:
    """`box` is where the action was last seen, and `present` when the episode last showed."""

    alarm: Alarm
    box: np.ndarray
    present: float

    def lies_at(self, box: np.ndarray) -> bool:
        """Whether a box is still where the fall ended, and its top has not risen."""
        touches = (np.minimum(box[2:], self.box[2:]) > np.maximum(box[:2], self.box[:2])).all()
        return bool(touches and box[1] > self.box[1] - 0.35 * (self.box[2:] - self.box[:2]).max())


class AlarmRule:
    """One for each video."""

    def __init__(self, unsafe: Collection[str], threshold: float, durations: Mapping[str, float] | None = None) -> None:
        self.threshold = threshold
        self.durations = {name: (_DURATIONS | dict(durations or {})).get(name, _USUAL_DURATION) for name in unsafe}
        self.streaks: dict[tuple[int, str], _Streak] = {}
        self.episodes: dict[tuple[int, str], _Episode] = {}

    def update(
        self, time: float, seen: Mapping[int, tuple[np.ndarray, Mapping[str, float]]], alive: Collection[int]
    ) -> tuple[list[Alarm], list[AlarmEnd]]:
        """The new and the ended alarms, from each seen track's box and probabilities, and the living tracks."""
        raised = self._cut_short([key for key in self.streaks if key[0] not in alive], time)
        for identity, (box, probabilities) in seen.items():
            self._hand_over_fall(identity, box, seen)
            for action, duration in self.durations.items():
                key, probability = (identity, action), probabilities.get(action, 0)
                if (episode := self.episodes.get(key)) and action == FALL_CLASS and episode.lies_at(box):
                    episode.present = time
                if probability < self.threshold:
                    self.streaks.pop(key, None)
                    continue
                streak = self.streaks.setdefault(key, _Streak(time, time, probability, box))
                streak.time, streak.score, streak.box = time, max(streak.score, probability), box
                # Frames come a little early or late, and a tenth of a second is a whole step.
                if time - streak.start >= 0.8 * duration:
                    raised += self._raise(key, streak, time)
        return raised, self._end([key for key in self.episodes if self._is_over(key, time, seen)], time)

    def finish(self, time: float) -> tuple[list[Alarm], list[AlarmEnd]]:
        """The video has ended."""
        return self._cut_short(list(self.streaks), time), self._end(list(self.episodes), time)

    def _raise(self, key: tuple[int, str], streak: _Streak, time: float) -> list[Alarm]:
        known = self.episodes.get(key)
        box = tuple(streak.box.tolist())
        alarm = known.alarm if known else Alarm(key[1], key[0], streak.start, streak.score, time, box)
        self.episodes[key] = _Episode(alarm, streak.box, time)
        return [] if known else [alarm]

    def _cut_short(self, keys: list[tuple[int, str]], time: float) -> list[Alarm]:
        streaks = {key: self.streaks.pop(key) for key in keys}
        return [
            alarm
            for key, streak in streaks.items()
            if streak.score >= max(_SURE, self.threshold) and streak.time - streak.start >= 0.4 * self.durations[key[1]]
            for alarm in self._raise(key, streak, time)
        ]

    def _hand_over_fall(self, identity: int, box: np.ndarray, seen: Collection[int]) -> None:
        """A newer track that lies where someone fell and was lost is that person."""
        for key, episode in list(self.episodes.items()):
            is_lost = key[1] == FALL_CLASS and key[0] < identity and key[0] not in seen
            if is_lost and (identity, FALL_CLASS) not in self.episodes and episode.lies_at(box):
                self.episodes[identity, FALL_CLASS] = self.episodes.pop(key)

    def _is_over(self, key: tuple[int, str], time: float, seen: Collection[int]) -> bool:
        patience = _LOST_ON_THE_FLOOR if key[1] == FALL_CLASS and key[0] not in seen else _QUIET
        return time - self.episodes[key].present > patience

    def _end(self, keys: list[tuple[int, str]], time: float) -> list[AlarmEnd]:
        return [AlarmEnd(self.episodes.pop(key).alarm, time) for key in keys]
