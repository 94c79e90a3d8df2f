"""Writing H.264 video that a browser plays."""

from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

_TICK = Fraction(1, 90_000)


class VideoWriter:
    """Frames keep their own times. The file grows in fragments, so all but its last seconds survive a crash."""

    def __init__(self, path: Path) -> None:
        import av

        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()  # FFmpeg would find out about an unwritable folder only after some frames
        options = {"movflags": "hybrid_fragmented+frag_keyframe", "flush_packets": "1"}
        self._container = av.open(f"file:{path}", "w", "mp4", options=options)
        self._stream: Any = None
        self._stamp, self._step = -1, round(1 / 25 / _TICK)

    def write(self, image: np.ndarray, time: float) -> None:
        """A uint8 RGB frame (H, W, 3) at a time in seconds. One of another size than the first is resized."""
        import av

        if image.shape[0] % 2 or image.shape[1] % 2:  # 4:2:0 needs even sides
            image = np.pad(image, [(0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)], "edge")
        if self._stream is None:
            options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "25", "g": "60"}
            self._stream = self._container.add_stream("libx264", 30, options, time_base=_TICK)
            codec = self._stream.codec_context
            codec.height, codec.width, codec.pix_fmt = *image.shape[:2], "yuv420p"
        # OpenCV converts faster than FFmpeg.
        planes = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420), np.uint8)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        frame.pts, frame.time_base = max(round(time / _TICK), self._stamp + 1), _TICK
        self._stamp, self._step = frame.pts, frame.pts - self._stamp if self._stamp >= 0 else self._step
        self._mux(frame)

    def _mux(self, frame: Any) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._step  # counts for the last frame alone
            self._container.mux(packet)

    def close(self) -> None:
        with self._container:
            if self._stream is not None:
                self._mux(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
