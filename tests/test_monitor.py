"""Alarms and the files of a run, with scripted people and the default action weights."""

import json
import signal
import subprocess
import sys
import time as clock
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from poseseg import STGCN, BehaviorMonitor, HRNetPose, YOLOv5Swin
from poseseg.cli.demo import PHOTO
from poseseg.media.video import Frame, read_frames
from poseseg.monitor import AlarmEnd
from poseseg.monitor.alarms import AlarmRule
from tests.actors import Actors
from tests.figures import figure_at, write_video


@pytest.fixture(scope="module")
def actions():
    return STGCN.from_pretrained()


@pytest.fixture
def watch(actions):
    def run(script, seconds, fps=10, **options):
        actors = Actors(script)
        return list(BehaviorMonitor(actors, actions).run(actors.frames(seconds, fps), **options))

    return run


def alarms_of(results):
    return [alarm for result in results for alarm in result.alarms]


def log_of(folder):
    return [json.loads(line) for line in Path(folder, "log.jsonl").read_text().splitlines()]


def test_one_of_three_falls_vanishes_and_stays_down(watch):
    noise = np.random.default_rng(0)

    def script(time):
        faller = figure_at(time, 3, (500, 300)) + noise.normal(0, 2 if time < 4 else 6, (17, 2))
        return [figure_at(time), figure_at(time, feet=(900, 300))] + [faller] * (not 3.9 < time < 4.5)

    results = watch(script, 25)
    (alarm,), first = alarms_of(results), results[0].instances
    assert (alarm.action, [alarm.track_id]) == ("falling", first[(first.boxes[:, 0] - 480).abs() < 50].identities())
    assert 3 < alarm.start < alarm.time < 5
    assert alarm.score > 0.5
    assert [event for result in results for event in result.events] == [AlarmEnd(alarm, results[-1].time)]


def test_the_frame_rate_hardly_moves_the_alarm(watch):
    runs = [watch(lambda time: [figure_at(time, 2)], 4, fps) for fps in (10, 25, 60, 20 / 3)]
    assert [len(results) for results in runs] == [40, 100, 240, 27]
    times = [alarm.time for results in runs for alarm in alarms_of(results)]
    assert len(times) == 4
    assert np.ptp(times) <= 0.3


def test_getting_up_ends_an_episode_and_a_second_fall_is_a_second_alarm(watch):
    results = watch(lambda time: [figure_at(time, 1) if time < 5 else figure_at(max((7 - time) / 2, time - 11), 0)], 14)
    assert [round(alarm.start) for alarm in alarms_of(results)] == [2, 12]


def lowered(depth, lean):
    """Knees bent, so that the hips sink by `depth` of the height; and the upper body bowed by `lean` radians."""
    joints = figure_at(0)
    hips = joints[11:13].mean(0)
    joints[:11] = (joints[:11] - hips) @ np.array([[np.cos(lean), np.sin(lean)], [-np.sin(lean), np.cos(lean)]]) + hips
    joints[:13] += np.array([-0.5, 1]) * 200 * depth
    joints[13:15, 0] += 100 * depth
    return joints


def ease(time):
    return (1 - np.cos(np.pi * np.clip((time - 1) / 1.5, 0, 1))) / 2


@pytest.mark.parametrize(
    "script",
    [
        lambda time: [lowered(0.2 * ease(time), 0.9 * ease(time))],
        lambda time: [lowered(0.24 * ease(time), 0)],
        lambda time: [figure_at(-time / 2, -1.5)],
        lambda time: [figure_at(0, feet=(100 + 80 * time, 300)), figure_at(0, feet=(500 - 80 * time, 310))],
        lambda time: [figure_at(9 * (time == 2), 0)],
    ],
    ids=["tying a shoe", "sitting", "getting up", "crossing", "one noisy frame"],
)
def test_everyday_motion_raises_nothing(script, watch):
    assert alarms_of(watch(script, 5)) == []


def test_a_fall_towards_the_camera_and_one_in_the_last_second(watch):
    def forwards(time):
        joints, angle = figure_at(0, feet=(0, 0)), np.pi / 2 * np.clip((time - 2) / 0.8, 0, 1) ** 2
        # Seen from 30 degrees above, the body shortens and then reaches down the picture.
        return [joints * [1, np.cos(angle + np.pi / 6) / np.cos(np.pi / 6)] + (200, 300)]

    assert len(alarms_of(watch(forwards, 5))) == 1
    results = watch(lambda time: [figure_at(time, 2.1)], 3, fps=30)
    assert [event.alarm for event in results[-1].events] == alarms_of(results) != []


def test_the_rule_needs_duration_and_knows_a_fallen_person_under_a_new_id():
    rule, lying, raised = AlarmRule(["falling", "running"], 0.5), np.array([0.0, 200, 200, 260]), []
    for step in range(150):
        falling = step in (5, 6, 20, 21, 22, 100, 101, 102)
        seen = {} if 30 < step < 80 else {1 + (step > 30): (lying, {"falling": 0.6 * falling, "running": step < 7})}
        raised += rule.update(step / 10, seen, alive=seen)[0]
    assert [(alarm.action, alarm.track_id, alarm.start) for alarm in raised] == [("falling", 1, 2)]


def test_nothing_is_kept_of_people_who_have_left(actions):
    actors = Actors(lambda time: [figure_at(time % 5, 1, (200 + 500 * (time // 5 % 9), 300))] * int(time % 5 < 3))
    scene = BehaviorMonitor(actors, actions, rate=4)._new_scene()
    for number, (time, image) in enumerate(actors.frames(100, 4)):
        scene.see(Frame(number, time, image))
    assert next(scene.follower.tracker._identities) == 21
    assert max(map(len, (scene.histories, scene.follower.tracker.tracks, scene.follower._memories))) <= 1
    assert len(scene.rule.episodes) <= 7


def test_the_choice_of_unsafe_classes(actions):
    actors = Actors(lambda time: [figure_at(time, 1)])
    assert BehaviorMonitor(actors, actions).unsafe == ["running", "falling"]
    assert alarms_of(BehaviorMonitor(actors, actions, unsafe=["running"]).run(actors.frames(3, 10))) == []
    with pytest.raises(ValueError, match="no class 'detaching'"):
        BehaviorMonitor(actors, actions, unsafe=["detaching"])


def test_a_run_leaves_its_files_and_never_overwrites_another(watch):
    heard = []
    results = watch(
        lambda time: [figure_at(time, 1)], 3, 20, output="run", on_alarm=lambda a: heard.append((a, log_of("run")[-1]))
    )
    ((alarm, line),), log = heard, log_of("run")
    assert [alarm] == alarms_of(results)
    assert (line["type"], line["start"], line["track_id"]) == ("alarm", alarm.start, alarm.track_id)
    assert [line["type"] for line in log if line["type"] != "frame"] == ["start", "alarm", "alarm_end", "end"]
    assert sorted(path.name for path in Path("run").iterdir()) == [
        line["snapshot"],
        "log.jsonl",
        "timeline.png",
        "video.mp4",
    ]
    assert len(list(read_frames(Path("run/video.mp4")))) == log[-1]["frames"] == 60
    with pytest.raises(FileExistsError, match="not empty"):
        watch(lambda time: [], 1, output="run")


@pytest.mark.parametrize("pose_model", ["ghrcpn_s", "yolopose_s"])
def test_blank_frames_with_the_real_models(pose_model, actions):
    frames = [(time, np.zeros((90, 160, 3), np.uint8)) for time in (0, 0.05, 0.1)]
    results = list(BehaviorMonitor(pose_model, actions).run(frames, output="run"))
    assert [result.instances.keypoints.shape for result in results] == [(0, 17, 2)] * 3


def test_the_papers_own_models_chain(actions):
    detector = YOLOv5Swin()
    detector.predict_batch = partial(detector.predict_batch, max_detections=1)
    detector.network.head.boxes[2].bias.data[4] = 9  # untrained, it would find nobody
    (result,) = BehaviorMonitor(HRNetPose("w48", input_size=(384, 288)), actions, detector).run([(0, PHOTO)])
    assert (result.instances.identities(), result.actions[0].name) == ([1], "unknown")


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_leaves_valid_files():
    write_video(Path("long.mp4"), [np.zeros((90, 160, 3), np.uint8)] * 3000, range(3000))
    start = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); from poseseg.cli import main; exit(main())"
    with subprocess.Popen([sys.executable, "-c", start, "monitor", "long.mp4", "-o", "run"]) as process:
        while process.poll() is None and not (
            Path("run/log.jsonl").exists() and Path("run/log.jsonl").stat().st_size > 900
        ):
            clock.sleep(0.05)
        process.send_signal(signal.SIGINT)
    last = log_of("run")[-1]
    assert (process.returncode, last["type"]) == (0, "end")
    assert 0 <= last["frames"] - len(list(read_frames(Path("run/video.mp4")))) <= 1 < last["frames"] < 3000
