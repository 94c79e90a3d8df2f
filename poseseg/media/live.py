"""Frames of a webcam or a network stream, which come whether or not anyone is ready for them."""

import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import count
from typing import Literal, NamedTuple

import cv2
import numpy as np

from poseseg.errors import DataError
from poseseg.media.video import Frame, open_container, timed, upright_rgb

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https")
_PROTOCOLS = "rtsp,rtsps,rtp,srtp,rtmp,rtmps,http,https,tcp,udp,tls,crypto"
_RETRY_SECONDS = (0.25, 8.0)
_LARGEST_DRIFT = 2.0
_MOST_WAITING = 64


class StreamEvent(NamedTuple):
    """The source went offline or came back, at a `time` in seconds on the frames' clock."""

    kind: Literal["offline", "online"]
    time: float
    reason: str = ""


class _Waiting(NamedTuple):
    item: Frame | StreamEvent | Exception
    since: float


def is_live(source: object) -> bool:
    return isinstance(source, int) or (isinstance(source, str) and "://" in source)


def public_name(source: int | str) -> str:
    """An address without its user, password, path and query, any of which may be a secret.

    >>> public_name("rtsp://ann:p@ss@10.0.0.5:554/live?key=1")
    'rtsp://10.0.0.5:554'
    """
    if isinstance(source, int):
        return f"webcam {source}"
    scheme, _, rest = source.partition("://")
    # An "@" further on is of a password with "/" in it, or of a query: then nothing is known to be the host.
    host = re.split("[/?#]", rest, maxsplit=1)[0]
    return f"{scheme}://{host.rpartition('@')[2] if rest.count('@') == host.count('@') else 'camera'}"


class LiveSource:
    """Reads in a thread, and reconnects for as long as it is iterated.

    Args:
        source: A webcam's number, or an address.
        max_lag: Frames that have waited for more seconds than this are dropped, and counted in `dropped`.
        timeout: Seconds of silence after which a stream is offline.
    """

    def __init__(self, source: int | str, max_lag: float = 0.5, timeout: float = 3.0) -> None:
        self.name, self.max_lag, self.timeout, self.dropped = public_name(source), max_lag, timeout, 0
        if isinstance(source, str) and source.partition("://")[0] not in SCHEMES:
            raise DataError(f"{self.name} is no stream that can be read. Use one of {', '.join(SCHEMES)}.")
        self._connect: Callable[[], Iterator[tuple[float, np.ndarray]]] = lambda: (
            _webcam(source) if isinstance(source, int) else _stream(source, timeout)
        )
        self._waiting: deque[_Waiting] = deque()
        self._changed, self._stop = threading.Condition(), threading.Event()

    def __iter__(self) -> Iterator[Frame | StreamEvent]:
        """Raises if the first connection fails: that is a wrong address or password more often than an outage."""
        reader = threading.Thread(target=self._read, name="poseseg camera", daemon=True)
        reader.start()
        try:
            while True:
                item = self._take()
                if isinstance(item, Exception):
                    raise item
                yield item
        finally:
            self._stop.set()
            reader.join(2 * self.timeout)

    def _take(self) -> Frame | StreamEvent | Exception:
        with self._changed:
            while not self._waiting:
                self._changed.wait(0.2)  # an endless wait would not hear Ctrl-C on Windows
            self._drop_stale()
            return self._waiting.popleft().item

    def _put(self, item: Frame | StreamEvent | Exception) -> None:
        with self._changed:
            self._waiting.append(_Waiting(item, time.monotonic()))
            self._drop_stale()
            self._changed.notify()

    def _drop_stale(self) -> None:
        """Events and the newest item always stay."""
        oldest, i = time.monotonic() - self.max_lag, 0
        while i < len(self._waiting) - 1 and (self._waiting[i].since < oldest or len(self._waiting) > _MOST_WAITING):
            if isinstance(self._waiting[i].item, Frame):
                del self._waiting[i]
                self.dropped += 1
            else:
                i += 1

    def _read(self) -> None:
        numbers, start, latest, online, pause = count(), None, -1.0, True, _RETRY_SECONDS[0]
        while not self._stop.is_set():
            reason, offset = "the stream ended", None
            try:
                for stamp, image in self._connect():
                    if self._stop.is_set():
                        return
                    arrival = time.monotonic()
                    start = arrival if start is None else start
                    # Stamps are steadier than arrivals, but start anew with each connection, and may drift or jump.
                    if offset is None or abs(stamp + offset - (arrival - start)) > _LARGEST_DRIFT:
                        offset = arrival - start - stamp
                    latest = max(stamp + offset, latest + 1e-4)
                    if not online:
                        self._put(StreamEvent("online", latest))
                    online, pause = True, _RETRY_SECONDS[0]
                    self._put(Frame(next(numbers), latest, image))
            except ConnectionError as error:
                reason = str(error)
            except Exception as error:  # the consumer must hear of it, or it would wait for ever
                return self._put(error)
            if start is None:
                return self._put(ConnectionError(f"{self.name} gave no video: {reason}."))
            if online:
                self._put(StreamEvent("offline", latest := max(latest, time.monotonic() - start), reason))
            self._stop.wait(pause)
            online, pause = False, min(2 * pause, _RETRY_SECONDS[1])


def _stream(address: str, timeout: float) -> Iterator[tuple[float, np.ndarray]]:
    import av

    options = {"rtsp_transport": "tcp", "protocol_whitelist": _PROTOCOLS, "analyzeduration": "500000"}
    reason = "it has no video"
    try:
        with open_container(address, options, timeout=(3 * timeout, timeout)) as container:
            if container.streams.video:
                yield from ((stamp, upright_rgb(frame)) for stamp, frame in timed(container))
                return
    except av.FFmpegError as error:
        reason = "no answer in time" if isinstance(error, av.error.ExitError) else str(error.strerror)
    raise ConnectionError(reason)  # outside the handler: FFmpeg's error holds the address, password and all


def _webcam(number: int) -> Iterator[tuple[float, np.ndarray]]:
    camera = cv2.VideoCapture(number)
    try:
        while (shot := camera.read())[0]:
            yield time.monotonic(), cv2.cvtColor(shot[1], cv2.COLOR_BGR2RGB)
    finally:
        camera.release()
    raise ConnectionError("it is missing, in use or not permitted")
