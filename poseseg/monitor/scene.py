"""Everything that the monitor remembers of one video."""

from collections import deque
from dataclasses import replace

import numpy as np

from poseseg.codecs.motion import Motion
from poseseg.media.video import Frame, Pace
from poseseg.monitor.alarms import AlarmRule
from poseseg.monitor.results import FrameResult
from poseseg.structures import Instances
from poseseg.tasks.actions import Action, ActionClassifier
from poseseg.tracking import Follower


class Scene:
    def __init__(self, follower: Follower, classifier: ActionClassifier, rule: AlarmRule, every: float) -> None:
        self.follower, self.classifier, self.rule, self.pace = follower, classifier, rule, Pace(every)
        self.histories: dict[int, deque[tuple[float, np.ndarray, np.ndarray]]] = {}
        self.latest: FrameResult | None = None

    def see(self, frame: Frame, is_last: bool = False, dropped: int = 0) -> FrameResult:
        if self.pace.is_due(frame.time) or is_last or self.latest is None:
            self.latest = self._analyse(frame, dropped)
        else:
            people = self.latest.instances.with_fields(image=frame.image)
            self.latest = replace(
                self.latest,
                number=frame.number,
                time=frame.time,
                instances=people,
                alarms=[],
                events=[],
                analysed=False,
                dropped=dropped,
            )
        if is_last:
            closing = self.close()
            alarms, events = self.latest.alarms + closing.alarms, self.latest.events + closing.events
            self.latest = replace(closing, alarms=alarms, events=events)
        return self.latest

    def close(self) -> FrameResult:
        """The latest frame again, with the alarms that the end of the video raises and ends."""
        assert self.latest is not None
        alarms, ended = self.rule.finish(self.latest.time)
        active = self.latest.active + [(alarm.track_id, alarm) for alarm in alarms]
        return replace(self.latest, alarms=alarms, active=active, events=[*ended])

    def _analyse(self, frame: Frame, dropped: int) -> FrameResult:
        people = self.follower.step(frame.image, frame.time)
        alive = self.follower.tracker.tracks
        self.histories = {identity: history for identity, history in self.histories.items() if identity in alive}
        actions = self._actions(people, frame.time)
        rows = zip(people.identities(), people.boxes.numpy(), actions, strict=True)
        seen = {identity: (box, action.probabilities) for identity, box, action in rows}
        alarms, ended = self.rule.update(frame.time, seen, alive)
        active = [(identity, episode.alarm) for (identity, _), episode in self.rule.episodes.items()]
        people = people.with_fields(image=frame.image)
        return FrameResult(frame.number, frame.time, people, actions, alarms, active, [*ended], True, dropped)

    def _actions(self, people: Instances, time: float) -> list[Action]:
        codec, windows = self.classifier.codec, []
        joints, scores = people.to_skeleton(self.classifier.skeleton).pose()
        for identity, *pose in zip(people.identities(), joints.numpy(), scores.numpy(), strict=True):
            history = self.histories.setdefault(identity, deque())
            history.append((time, pose[0], pose[1]))
            while history[0][0] < time - 1.5 * codec.seconds:
                history.popleft()
            windows.append(codec.encode(Motion.of_frames(history), time))
        return self.classifier.classify(windows)
