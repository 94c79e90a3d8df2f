import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from poseseg.errors import DataError
from poseseg.media import video
from poseseg.structures.outlines import run_lengths, unpacked_runs
from tests.bombs import BOMBS
from tests.figures import write_video


@pytest.fixture(scope="module")
def errors():
    if sys.platform != "linux":
        pytest.skip("caps memory by RLIMIT_AS")
    command = [sys.executable, "-m", "tests.bombs"]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stdout + run.stderr
    return {name: error for name, error, _ in map(json.loads, run.stdout.splitlines())}


@pytest.mark.parametrize("name", BOMBS)
def test_what_is_past_a_limit_is_refused_within_a_gigabyte(name, errors):
    assert re.match(f"(?s)(Data|Weights)Error: .*{BOMBS[name][1]}", errors[name]), errors[name]


def test_a_video_is_held_to_the_limit_on_pixels(monkeypatch):
    path = write_video(Path("a.mp4"), np.zeros((2, 128, 128, 3), np.uint8), [0, 1])
    assert len(list(video.read_frames(path))) == 2
    monkeypatch.setattr(video, "MAX_PIXELS", 127 * 127)
    with pytest.raises(DataError, match=r"a\.mp4.*over the limit"):
        list(video.read_frames(path))


@pytest.mark.parametrize("density", [0, 0.0001, 0.5, 1])
def test_the_check_of_compressed_runs_reads_what_pycocotools_writes(density):
    mask = np.random.default_rng(0).random((300, 400)) < density
    runs = unpacked_runs(run_lengths(mask)["counts"])
    assert np.array_equal(np.repeat(np.arange(len(runs)) % 2, runs), mask.ravel("F"))
