"""The files of one run: a log, a video, a snapshot of each alarm and a timeline."""

import json
from collections import deque
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from poseseg.drawing.charts import Span, draw_timeline
from poseseg.files import empty_folder
from poseseg.media import save_image
from poseseg.media.video_writer import VideoWriter
from poseseg.monitor.alarms import AlarmEnd
from poseseg.monitor.results import Event, FrameResult

FORMAT_VERSION = 1
LOG, VIDEO, TIMELINE = "log.jsonl", "video.mp4", "timeline.png"
_MOST_DRAWN = 5000


class Recorder:
    """Each line of the log is on disk as soon as it is known, and closing completes the video however the run ended."""

    def __init__(self, folder: Path, header: dict[str, Any], video: bool) -> None:
        self.folder = empty_folder(folder)
        self._alarms: deque[tuple[float, int]] = deque(maxlen=_MOST_DRAWN)
        self._spans: deque[Span] = deque(maxlen=_MOST_DRAWN)
        self._open_spans: dict[int, Span] = {}
        self._totals: dict[str, Any] = {"time": 0.0, "frames": 0, "dropped": 0, "alarms": 0}
        with ExitStack() as stack:
            self._log = stack.enter_context((self.folder / LOG).open("x", encoding="utf-8", buffering=1))
            self._video = stack.enter_context(VideoWriter(self.folder / VIDEO)) if video else None
            self._write("start", format_version=FORMAT_VERSION, clock=_clock(), **header)
            self._files = stack.pop_all()

    def _write(self, kind: str, **fields: Any) -> None:
        self._log.write(json.dumps({"type": kind} | fields) + "\n")

    def event(self, event: Event) -> None:
        if isinstance(event, AlarmEnd):
            action, track_id, start, *_ = event.alarm
            self._write("alarm_end", time=event.time, clock=_clock(), action=action, track_id=track_id, start=start)
        else:
            self._write(event.kind, time=event.time, clock=_clock(), reason=event.reason)

    def frame(self, result: FrameResult) -> None:
        self._totals |= {"time": result.time, "frames": self._totals["frames"] + 1, "dropped": result.dropped}
        if result.analysed:
            self._write("frame", frame=result.number, time=result.time, people=result.people())
            self._extend_spans(result)
        if self._video:
            self._video.write(result.drawn(), result.time)

    def alarms(self, result: FrameResult) -> None:
        for alarm in result.alarms:
            self._totals["alarms"] += 1
            snapshot = f"alarm_{self._totals['alarms']:05}.jpg"
            self._write("alarm", **alarm._asdict(), clock=_clock(), frame=result.number, snapshot=snapshot)
            self._alarms.append((alarm.time, alarm.track_id))
            save_image(result.plot(), self.folder / snapshot)

    def _extend_spans(self, result: FrameResult) -> None:
        before, self._open_spans = self._open_spans, {}
        for identity, action in zip(result.instances.identities(), result.actions, strict=True):
            start = (
                before.pop(identity).start
                if identity in before and before[identity].action == action.name
                else result.time
            )
            self._open_spans[identity] = Span(identity, action.name, start, result.time)
        self._spans.extend(span._replace(end=result.time) for span in before.values())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._files:
            self._write("end", clock=_clock(), **self._totals)
        save_image(draw_timeline([*self._spans, *self._open_spans.values()], self._alarms), self.folder / TIMELINE)


def _clock() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")
