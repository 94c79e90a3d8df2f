import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fuzzing import KINDS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory by RLIMIT_AS")
ROUNDS = 150


@pytest.fixture(scope="module")
def reports():
    """From another process, so that a crash, a hang or a want of memory fails this test alone."""
    command = [sys.executable, "-m", "tests.fuzzing", str(ROUNDS)]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stdout + run.stderr
    return {report["kind"]: report["outcomes"] for report in map(json.loads, run.stdout.splitlines())}


@pytest.mark.parametrize("kind", KINDS)
def test_damage_gives_a_result_or_an_error_of_our_own(kind, reports):
    # FFmpeg and torch.load reserve the size that a file declares before they find that it is not there.
    tolerated = {"refused by the memory cap"} if kind in ("video", "foreign") else set()
    assert set(reports[kind]) - tolerated == {"read", "refused"}, reports[kind]
