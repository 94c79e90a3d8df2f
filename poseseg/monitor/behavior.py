"""The chain of Guo, Zhu, Tian and Zhu 2025: detect, track, estimate pose, classify, alarm."""

import math
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from poseseg.codecs.motion import require_shared_joints
from poseseg.data.actions.augmentation import CALM_CLASS
from poseseg.errors import DataError
from poseseg.files import PathLike
from poseseg.media import ImageLike, read_image
from poseseg.media.live import LiveSource, StreamEvent, is_live
from poseseg.media.video import Frame, read_frames, rough_frame_count
from poseseg.monitor.alarms import Alarm, AlarmRule
from poseseg.monitor.recorder import Recorder
from poseseg.monitor.results import Event, FrameResult
from poseseg.monitor.scene import Scene
from poseseg.tasks.actions import ActionClassifier
from poseseg.tasks.deployable import Runtime, default_device
from poseseg.tracking.follower import Follower, require_pose_model
from poseseg.zoo import load

Source = PathLike | int | Iterable[tuple[float, ImageLike]]
_SAFE = (CALM_CLASS, "walking")


class BehaviorMonitor:
    """Each model is an object, or anything that `poseseg.load` opens. Runs share the models and nothing else.

    Args:
        pose_model: Top-down or one-stage.
        action_model: Its joints are matched to the pose model's by name.
        detector: For a top-down model, in place of its own.
        unsafe: The classes that raise alarms. Default: all but "ordinary" and "walking".
        threshold: The least probability of an unsafe action.
        durations: By class, seconds for which it must last. Default: 1 for "running", and 0.2 for any other.
        rate: Frames to analyse in a second of video; None for all.
        detect_every: Seconds between a top-down model's detections. In between, people are followed by their poses.
        max_lag: Seconds after which a live frame that is still waiting is dropped.
        device: For models that are loaded here. Default: cuda if there is one.
        runtime: For those too; see `optimize`. Default: the fastest, unless building it would cost more than the run.
    """

    def __init__(
        self,
        pose_model: Any = "ghrcpn_s",
        action_model: Any = "stgcn_s",
        detector: Any = None,
        unsafe: Sequence[str] | None = None,
        threshold: float = 0.5,
        durations: Mapping[str, float] | None = None,
        rate: float | None = 10,
        detect_every: float = 0.3,
        max_lag: float = 0.5,
        device: str | torch.device | None = None,
        runtime: Runtime | None = None,
    ) -> None:
        device = device or default_device()
        given = {"pose_model": pose_model, "action_model": action_model, "detector": detector}
        self._loaded = {role: load(one).to(device) for role, one in given.items() if isinstance(one, str | os.PathLike)}
        self.pose_model, self.action_model, self.detector = (given | self._loaded).values()
        if not isinstance(self.action_model, ActionClassifier):
            raise ValueError(
                f"action_model must classify actions, which a {type(self.action_model).__name__} does not."
            )
        require_pose_model(self.pose_model)
        require_shared_joints(self.pose_model.skeleton, self.action_model.skeleton)
        if detector is not None and "pose_model" in self._loaded and hasattr(self.pose_model, "input_size"):
            self.pose_model.hparams["detector"] = None  # or its own would be optimized for nothing
        names = self.action_model.class_names
        chosen = [name for name in names if name not in _SAFE] if unsafe is None else unsafe
        self.unsafe = [chosen] if isinstance(chosen, str) else list(chosen)
        if unknown := [name for name in [*self.unsafe, *(durations or ())] if name not in names]:
            raise ValueError(f"The action model has no class {unknown[0]!r}. Choose from {names}, or train it on one.")
        if not 0 < threshold <= 1:
            raise ValueError(f"threshold is a probability above 0, not {threshold}.")
        if rate is not None and not rate >= (slowest := 6 / self.action_model.codec.seconds):
            raise ValueError(f"rate must be at least {slowest:g} frames a second for actions to be seen, not {rate}.")
        self.threshold, self.durations, self.rate = threshold, durations, rate
        self.detect_every, self.max_lag, self.runtime = detect_every, max_lag, runtime
        self._new_scene()  # finds a wrong or missing detector now

    def _speed_up(self, frames: float) -> None:
        for role, model in self._loaded.items():
            if getattr(self, role).engine is None:
                setattr(self, role, model.optimize(self.runtime) if self.runtime else model.optimize_for(frames))

    def _new_scene(self) -> Scene:
        follower = Follower(self.pose_model, self.detector, self.detect_every)
        rule = AlarmRule(self.unsafe, self.threshold, self.durations)
        return Scene(follower, self.action_model, rule, 1 / self.rate if self.rate else 0)

    def run(
        self,
        source: Source,
        output: PathLike | None = None,
        video: bool = True,
        on_alarm: Callable[[Alarm], object] | None = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> Generator[FrameResult, None, None]:
        """One result for each frame. Nothing is read until it is iterated; a live source goes on until you stop.

        Args:
            source: A video file, a webcam's number, a stream's address, or pairs of a time in seconds and an image.
            output: A new or empty folder for the log, the video, the snapshots and the timeline.
            video: Write the annotated video there.
            on_alarm: Called with each alarm, once it is in the log.
            on_event: Called at once when a stream goes offline or comes back, and when an alarm ends.
        """
        live = LiveSource(source, self.max_lag) if is_live(source) else None  # type: ignore[arg-type]
        frames = math.inf
        if live:
            name, items = live.name, ((item, False) for item in live)
        elif isinstance(source, str | os.PathLike):
            if not (path := Path(source).expanduser()).is_file():
                # Not by name if it may be a mistyped address, with a password in it.
                raise FileNotFoundError(
                    f"{'The source' if '@' in str(path) else path} is no video file, nor rtsp://..."
                )
            name, items = path.name, _marking_last(read_frames(path))
            frames = rough_frame_count(path, 1 / self.rate if self.rate else 0)
        else:
            name, items = "frames", _marking_last(_given_frames(source))  # type: ignore[arg-type]
            frames = len(source) if isinstance(source, Sized) else frames
        self._speed_up(frames)
        header = {"source": name, "joints": self.pose_model.skeleton.joints, "unsafe": self.unsafe}
        return self._watch(items, live, header, output, video, _Listeners(on_alarm, on_event))

    def _watch(
        self,
        items: Generator[tuple[Frame | StreamEvent, bool], None, None],
        live: LiveSource | None,
        header: dict[str, Any],
        output: PathLike | None,
        video: bool,
        listeners: "_Listeners",
    ) -> Generator[FrameResult, None, None]:
        with ExitStack() as stack:
            # A source that cannot be opened leaves no files.
            if (first := next(stack.enter_context(closing(items)), None)) is None:
                raise DataError(f"{header['source']} has no frames.")
            if output is not None:
                listeners.recorder = stack.enter_context(Recorder(Path(output), header, video))
            scene, waiting = self._new_scene(), []
            stack.callback(lambda: listeners.report(scene.close()) if scene.latest else None)
            for item, is_last in chain([first], items):
                if isinstance(item, StreamEvent):
                    waiting.append(item)
                    listeners.announce(item)
                    continue
                result = scene.see(item, is_last, live.dropped if live else 0)
                if listeners.recorder:
                    listeners.recorder.frame(result)
                listeners.report(result)
                yield replace(result, events=[*waiting, *result.events])
                waiting = []


@dataclass
class _Listeners:
    """The log hears first, so that a callback that fails loses nothing."""

    on_alarm: Callable[[Alarm], object] | None
    on_event: Callable[[Event], object] | None
    recorder: Recorder | None = None

    def announce(self, event: Event) -> None:
        if self.recorder:
            self.recorder.event(event)
        if self.on_event:
            self.on_event(event)

    def report(self, result: FrameResult) -> None:
        if self.recorder:
            self.recorder.alarms(result)
        if self.on_alarm:
            for alarm in result.alarms:
                self.on_alarm(alarm)
        for event in result.events:
            self.announce(event)


def _given_frames(pairs: Iterable[tuple[float, ImageLike]]) -> Iterator[Frame]:
    latest = -float("inf")
    for number, (time, image) in enumerate(pairs):
        if not time > latest:
            raise DataError(f"Frame {number} is at {time} s, after one at {latest} s. Times must rise.")
        yield Frame(number, latest := float(time), read_image(image))


def _marking_last(frames: Iterator[Frame]) -> Generator[tuple[Frame | StreamEvent, bool], None, None]:
    """The last frame can then raise the alarm for a fall that the video cuts short."""
    previous = next(frames, None)
    while previous is not None:
        following = next(frames, None)
        yield previous, following is None
        previous = following
