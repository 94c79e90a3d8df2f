"""Frames a second, from a 1280x720 file at 30 frames/s to the annotated video; then time and memory over a long run.

python -m tests.benchmarks.monitor_speed VIDEO_OF_ONE_PERSON [--long]
"""

import math
import resource
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from poseseg import BehaviorMonitor
from poseseg.media.video import read_frames
from tests.actors import Actors
from tests.figures import figure_at, write_video


def tiled(image, people):
    columns = math.ceil(math.sqrt(people))
    width, height = 1280 // columns, 720 // math.ceil(people / columns)
    canvas = np.zeros((720, 1280, 3), np.uint8)
    for row, column in (divmod(i, columns) for i in range(people)):
        canvas[row * height : (row + 1) * height, column * width : (column + 1) * width] = cv2.resize(
            image, (width, height)
        )
    return canvas


def rates(folder):
    images = [frame.image for frame in islice(read_frames(Path(sys.argv[1])), 150)]
    for people in (1, 3, 10):
        video = write_video(folder / f"{people}.mp4", (tiled(image, people) for image in images), np.arange(150) / 30)
        for model in ("ghrcpn_s", "yolopose_s"):
            monitor = BehaviorMonitor(model, runtime="auto")
            list(monitor.run(video))
            for annotated in (True, True, True, False) if people == 1 else (True,):
                start, results = time.perf_counter(), monitor.run(video, tempfile.mkdtemp(dir=folder), annotated)
                counts = [len(result.instances) for result in results]
                rate = len(counts) / (time.perf_counter() - start)
                print(f"{model}, {np.mean(counts):.1f} of {people} people, video {annotated}: {rate:.0f} frames/s")


def long_run(folder):
    """Scripted poses stand in for the pose model. Every 5 s someone enters, and every fourth of them falls."""

    def script(now):
        turn = now // 5
        return [figure_at(now % 5, 1.5 if turn % 4 == 0 else 9, (200 + 500 * (turn % 9), 300))] * int(now % 5 < 4)

    actors, start, alarms = Actors(script), time.process_time(), 0
    for result in BehaviorMonitor(actors).run(actors.frames(100_000 / 30), folder / "long"):
        alarms += len(result.alarms)
        if result.number % 10_000 == 9_999:
            peak, spent, start = (
                resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
                time.process_time() - start,
                time.process_time(),
            )
            print(f"{result.number + 1} frames: {spent / 10:.2f} ms each, peak {peak / 1000:.0f} MB, {alarms} alarms")


with tempfile.TemporaryDirectory() as temporary:
    (long_run if "--long" in sys.argv else rates)(Path(temporary))
