"""What the monitor knows at one frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from poseseg.drawing import draw_instances
from poseseg.media.live import StreamEvent
from poseseg.monitor.alarms import Alarm, AlarmEnd
from poseseg.structures import Instances
from poseseg.tasks.actions import Action

Event = StreamEvent | AlarmEnd


@dataclass(frozen=True)
class FrameResult:
    """One frame.

    Attributes:
        number: Counted from 0, with any that were dropped.
        time: Seconds from the first frame.
        instances: The people, with `track_ids` and the frame as `image`.
        actions: One for each of them.
        alarms: Only those that this frame raised.
        active: All alarms whose episodes are still going on, by their person's present track id.
        events: What else happened since the last frame: an alarm ended, or the stream went offline or came back.
        analysed: If not, `instances` and `actions` are those of the last frame that was.
        dropped: So far, how many frames of a live source came too fast to be used.
    """

    number: int
    time: float
    instances: Instances
    actions: list[Action]
    alarms: list[Alarm]
    active: list[tuple[int, Alarm]]
    events: list[Event]
    analysed: bool
    dropped: int

    def plot(self) -> Image.Image:
        """Each person with their id and action; in red while an alarm of theirs lasts."""
        return Image.fromarray(self.drawn())

    def drawn(self) -> np.ndarray:
        """The same picture as uint8 RGB (H, W, 3)."""
        identities, alarmed = self.instances.identities(), {identity: alarm.action for identity, alarm in self.active}
        captions = [
            f"#{identity} ALARM {alarmed[identity]}" if identity in alarmed else f"#{identity} {action.name}"
            for identity, action in zip(identities, self.actions, strict=True)
        ]
        return draw_instances(
            self.instances, captions=captions, alerts=[identity in alarmed for identity in identities]
        )

    def people(self) -> list[dict[str, Any]]:
        """A JSON-plain record of each."""
        return [
            record | {"action": action.name, "probabilities": {k: round(p, 4) for k, p in action.probabilities.items()}}
            for record, action in zip(self.instances.to_dict()["instances"], self.actions, strict=True)
        ]
