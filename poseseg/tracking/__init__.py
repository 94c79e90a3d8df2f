"""Following people from frame to frame."""

from poseseg.tracking.follower import Follower
from poseseg.tracking.tracker import Tracker

__all__ = ["Follower", "Tracker"]
