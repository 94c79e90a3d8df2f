"""Video in; people, their actions and alarms out."""

from poseseg.monitor.alarms import Alarm, AlarmEnd
from poseseg.monitor.behavior import BehaviorMonitor
from poseseg.monitor.results import FrameResult

__all__ = ["Alarm", "AlarmEnd", "BehaviorMonitor", "FrameResult"]
