"""Live sources, against servers that the tests start on loopback."""

import shutil
import signal
import socket
import subprocess
import threading
import time
import traceback
from contextlib import closing, suppress
from fractions import Fraction
from itertools import count
from pathlib import Path

import av
import numpy as np
import pytest

from poseseg import BehaviorMonitor
from poseseg.cli import main
from poseseg.media.live import LiveSource, StreamEvent, public_name
from tests.actors import Actors


class Camera:
    """MediaMTX, a real RTSP server, with a thread that publishes 25 frames a second to it."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.address = f"rtsp://watcher:s3cret@127.0.0.1:{self.port}/cam"
        self.config = folder / "mediamtx.yml"
        self.config.write_text(
            f"rtspAddress: 127.0.0.1:{self.port}\nrtspTransports: [tcp]\nrtmp: false\nhls: false\nwebrtc: false\n"
            "srt: false\nlogLevel: error\npaths: {cam: {}}\nauthInternalUsers:\n"
            "- {user: watcher, pass: s3cret, permissions: [{action: publish}, {action: read}]}\n"
        )

    def start(self):
        self.server, self.ready = subprocess.Popen(["mediamtx", self.config]), threading.Event()
        self.publisher = threading.Thread(target=self.publish)
        self.publisher.start()
        assert self.ready.wait(30)

    def publish(self):
        while self.server.poll() is None:
            with suppress(av.FFmpegError), av.open(self.address, "w", "rtsp", options={"rtsp_transport": "tcp"}) as out:
                stream = out.add_stream("libx264", 25, {"tune": "zerolatency", "g": "5"}, width=192, height=16)
                start = time.monotonic()
                for number in count():
                    frame = av.VideoFrame.from_ndarray(Actors.image(number / 25), "rgb24")
                    frame.pts, frame.time_base = number, Fraction(1, 25)
                    out.mux(stream.encode(frame))
                    self.ready.set()
                    time.sleep(max(0, start + number / 25 - time.monotonic()))
            time.sleep(0.1)

    def stop(self):
        self.server.kill()
        self.server.wait()
        self.publisher.join()


@pytest.fixture
def camera(tmp_path):
    if not shutil.which("mediamtx"):
        pytest.skip("needs MediaMTX")
    camera = Camera(tmp_path)
    camera.start()
    yield camera
    camera.stop()


@pytest.mark.parametrize("outage", ["restart", "silence"])
def test_an_outage_gives_offline_and_online_and_no_secret(outage, camera, capfd):
    events, results = [], []

    def on_event(event):
        events.append(event)
        if len(events) == 1:
            camera.start() if outage == "restart" else threading.Timer(
                2, camera.server.send_signal, [signal.SIGCONT]
            ).start()
        assert len(events) < 5

    with closing(BehaviorMonitor(Actors(lambda time: [])).run(camera.address, "run", on_event=on_event)) as run:
        for result in run:
            results.append(result)
            if len(results) == 10:
                camera.stop() if outage == "restart" else camera.server.send_signal(signal.SIGSTOP)
            if len(events) == 2:
                break
    assert [event.kind for event in events] == ["offline", "online"]
    assert results[-1].events == events
    assert (np.diff([result.time for result in results]) > 0).all()
    assert all(result.instances.image.any() for result in results[1:-1])
    log = Path("run/log.jsonl").read_text()
    assert log.count('"offline"') == log.count('"online"') == 1
    assert not any(secret in text for secret in ("s3cret", "watcher") for text in (log, *capfd.readouterr()))


def test_a_wrong_password_is_an_error_without_the_password(camera, capfd):
    address = camera.address.replace("s3cret", "wr0ng")
    with pytest.raises(ConnectionError, match="401") as caught:
        next(iter(LiveSource(address)))
    assert main(["monitor", address]) == main(["monitor", address.replace("://", ":/")]) == 1
    assert "wr0ng" not in "".join([*traceback.format_exception(caught.value), *capfd.readouterr()])
    assert not Path("monitoring").exists()


@pytest.mark.parametrize(
    "address", ["rtsp://a:pw/x@host/1", "rtsp://a:pw#?@host", "http://host/v?pw=1", "rtsp://host/pw"]
)
def test_no_spelling_of_an_address_shows_a_secret(address):
    assert "pw" not in public_name(address)


def test_a_slow_reader_skips_to_fresh_frames_and_counts_the_rest(monkeypatch):
    class Webcam:
        """Gives 300 frames at once, and is then unplugged."""

        left = 300

        def __init__(self, number):
            pass

        def read(self):
            Webcam.left -= 1
            return Webcam.left >= 0, np.full((4, 4, 3), (255, 0, 0), np.uint8)

        def release(self):
            unplugged.set()

    unplugged, frames = threading.Event(), []
    monkeypatch.setattr("cv2.VideoCapture", Webcam)
    with closing(iter(source := LiveSource(0))) as items:
        while not isinstance(item := next(items), StreamEvent):
            frames.append(item)
            unplugged.wait()
    assert item.kind == "offline"
    assert len(frames) <= 65
    assert len(frames) + source.dropped == 300
    assert frames[0].image[0, 0].tolist() == [0, 0, 255]
