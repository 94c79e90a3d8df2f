"""Frames of a video file, upright and with their own timestamps."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from poseseg.errors import DataError

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".flv", ".mts"})


class Frame(NamedTuple):
    """`time` is in seconds from the first frame; `image` is uint8 RGB (H, W, 3)."""

    number: int
    time: float
    image: np.ndarray


def read_frames(path: Path, every: float = 0.0) -> Iterator[Frame]:
    """The first frame, and then the first one of each further `every` seconds."""
    import av

    try:
        # A playlist under a video's name must not make FFmpeg open an address.
        with av.open(f"file:{path}", options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise DataError(f"{path} has no video stream.")
            stream, start, due = container.streams.video[0], 0.0, 0.0
            stream.thread_type = "AUTO"
            for number, frame in enumerate(container.decode(stream)):
                stamp = number / float(stream.guessed_rate or 25) if frame.time is None else frame.time
                start = start if number else stamp
                if (time := stamp - start) + 1e-6 >= due:
                    due = every and ((time + 1e-6) // every + 1) * every
                    upright = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                    yield Frame(number, time, np.ascontiguousarray(upright))
    except av.FFmpegError as error:
        raise DataError(f"{path}: not a readable video ({error.strerror}).") from error
