"""Frames of a video file, upright and with their own timestamps."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from poseseg.errors import DataError
from poseseg.limits import MAX_PIXELS

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".flv", ".mts"})
_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class Frame(NamedTuple):
    """`time` is in seconds from the first frame; `image` is uint8 RGB (H, W, 3)."""

    number: int
    time: float
    image: np.ndarray


class Pace:
    """Chooses the first frame, and then the first one of each further `every` seconds."""

    def __init__(self, every: float) -> None:
        self.every, self._due = every, -np.inf

    def is_due(self, time: float) -> bool:
        if not self.every or time + 1e-6 >= self._due:
            self._due = self.every and ((time + 1e-6) // self.every + 1) * self.every
            return True
        return False


def timed(container: Any) -> Iterator[tuple[float, Any]]:
    """Each frame of a PyAV container, with a time that rises from 0 even where stamps are missing or jump back."""
    stream = container.streams.video[0]
    step, offset, last = 1 / float(stream.guessed_rate or 25), None, None
    for frame in container.decode(stream):
        expected = 0.0 if last is None else last + step
        if frame.time is not None and (offset is None or frame.time + offset <= last):
            offset = expected - frame.time
        yield (last := expected if frame.time is None else frame.time + offset), frame


def upright_rgb(frame: Any) -> np.ndarray:
    image, turn = frame.to_ndarray(format="rgb24"), None
    with suppress(ValueError):  # a display matrix that scales by zero has no angle
        turn = _TURNS.get(round(frame.rotation / 90) % 4)
    return np.ascontiguousarray(image) if turn is None else cv2.rotate(image, turn)


def open_container(address: str, options: dict[str, str], **settings: Any) -> Any:
    import av

    limit = {"max_pixels": str(MAX_PIXELS)}
    container = av.open(address, options=options | limit, **settings)
    for stream in container.streams.video:
        if stream.codec_context is not None:
            stream.codec_context.options = limit
    return container


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import av

    try:
        # A playlist under a video's name must not make FFmpeg open an address.
        with open_container(f"file:{path}", {"protocol_whitelist": "file"}) as container:
            if not container.streams.video or (codec := container.streams.video[0].codec_context) is None:
                raise DataError(f"{path} has no video stream that can be decoded. Convert it to MP4.")
            codec.thread_type = "AUTO"
            yield container
    except av.FFmpegError as error:
        raise DataError(
            f"{path}: not a readable video ({error.strerror}), or over the limit of {MAX_PIXELS // 10**6} megapixels."
        ) from error


def read_frames(path: Path, every: float = 0.0) -> Iterator[Frame]:
    """All frames, or one in `every` so many seconds."""
    pace = Pace(every)
    with _opened(path) as container:
        for number, (time, frame) in enumerate(timed(container)):
            if pace.is_due(time):
                yield Frame(number, time, upright_rgb(frame))


def rough_frame_count(path: Path, every: float = 0.0) -> float:
    """About how many frames `read_frames` would give, by the header alone. 0 if it does not say, or is unreadable."""
    with suppress(DataError), _opened(path) as container:
        return (container.duration or 0) / 1e6 / max(every, 1 / float(container.streams.video[0].guessed_rate or 25))
    return 0


def frame_times(path: Path) -> list[float]:
    with _opened(path) as container:
        return [time for time, _ in timed(container)]
