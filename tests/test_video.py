"""Reading and writing video, and following people through it."""

import json
import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import torch

from poseseg import Instances
from poseseg.cli import main
from poseseg.cli.demo import PHOTO
from poseseg.media import read_image
from poseseg.media.video import read_frames
from poseseg.media.video_writer import VideoWriter
from poseseg.tracking import Follower, Tracker
from tests.actors import Actors
from tests.figures import figure_at, write_video

MARKED = np.zeros((48, 64, 3), np.uint8)
MARKED[:16, :16] = 255


def encode(path, stamps, codec="libx264", rotation=0):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 25, width=64, height=48, time_base=Fraction(1, 1000))
        if rotation:
            stream.set_display_rotation(rotation)
        for stamp in stamps:
            frame = av.VideoFrame.from_ndarray(MARKED, "rgb24")
            frame.pts, frame.time_base = stamp, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return Path(path)


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_phone_clips_are_turned_once(rotation):
    frames = list(read_frames(encode("phone.mp4", [0, 40], rotation=rotation)))
    (again, _) = read_frames(write_video(Path("out.mp4"), [frame.image for frame in frames], [0, 0.04]))
    for frame in (frames[0], again):
        assert np.array_equal(frame.image > 127, np.rot90(MARKED, rotation // 90) > 127)


@pytest.mark.parametrize("times", [np.arange(70) * 1001 / 30000, np.array([0, 0.03, 0.5, 0.52, 1.4, 1.44])])
def test_written_video_keeps_every_frame_and_its_time(times):
    path = write_video(Path("a:b é.mp4"), [MARKED[:47, :63]] * len(times), times)
    np.testing.assert_allclose([frame.time for frame in read_frames(path)], times, atol=1e-4)
    with av.open(f"file:{path}") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        assert container.duration / 1e6 == pytest.approx(times[-1] + times[-1] - times[-2], abs=0.02)


def test_times_come_from_stamps_and_not_from_the_header():
    assert [frame.time for frame in read_frames(encode("late.mkv", [5000, 5040, 5400]))] == pytest.approx(
        [0, 0.04, 0.4]
    )
    bare = [frame.time for frame in read_frames(encode("bare.h264", range(0, 400, 40)))]
    assert len(bare) == 10
    assert (np.diff(bare) > 0).all()
    Path("joined.ts").write_bytes(2 * encode("part.ts", range(0, 200, 40)).read_bytes())
    np.testing.assert_allclose(np.diff([frame.time for frame in read_frames(Path("joined.ts"))]), [0.04] * 9, atol=0.01)


@pytest.mark.parametrize(("rate", "count"), [(0, 10), (25, 0), (25, 3), (25, 1000)])
def test_a_header_with_no_rate_or_a_wrong_frame_count_loses_no_frame(rate, count):
    with av.open("a.avi", "w") as container:
        stream = container.add_stream("mpeg4", 25, width=64, height=48)
        for frame in [*(av.VideoFrame.from_ndarray(MARKED, "rgb24") for _ in range(10)), None]:
            container.mux(stream.encode(frame))
    content = bytearray(Path("a.avi").read_bytes())
    main_header, stream_header = content.index(b"avih") + 8, content.index(b"strh") + 8
    struct.pack_into("<I12xI", content, main_header, rate and 10**6 // rate, count)
    struct.pack_into("<III", content, stream_header + 24, rate, 0, count)
    Path("a.avi").write_bytes(content)
    times = [frame.time for frame in read_frames(Path("a.avi"))]
    assert times == pytest.approx(np.arange(10) / 25)
    again = write_video(Path("out.mp4"), [MARKED] * 10, times)
    assert [frame.time for frame in read_frames(again)] == pytest.approx(times)


def test_a_display_matrix_without_an_angle_turns_nothing():
    content = bytearray(encode("a.mp4", [0, 40]).read_bytes())
    struct.pack_into(">I", content, content.index(b"tkhd") + 44, 0)
    Path("a.mp4").write_bytes(content)
    assert [frame.image.shape[:2] for frame in read_frames(Path("a.mp4"))] == [(48, 64)] * 2


def test_a_title_that_is_not_utf8_does_no_harm():
    content = encode("a.mkv", [0, 40]).read_bytes()
    Path("a.mkv").write_bytes(content.replace(b"Lavf", "工地".encode("gbk")))
    assert len(list(read_frames(Path("a.mkv")))) == 2


def test_an_unfinished_video_plays_and_a_failed_write_raises():
    writer = VideoWriter(Path("cut.mp4"))
    for i in range(130):
        writer.write(MARKED, i / 30)
    Path("copy.mp4").write_bytes(Path("cut.mp4").read_bytes())
    writer.close()
    assert len(list(read_frames(Path("copy.mp4")))) >= 120
    with pytest.raises(OSError, match=r"copy\.mp4"):
        VideoWriter(Path("copy.mp4/out.mp4"))


def boxes_at(*lefts, score=0.9):
    boxes = torch.tensor([[left, 100.0, left + 60, 280] for left in lefts]).view(-1, 4)
    return Instances(boxes=boxes, scores=torch.full([len(lefts)], score))


def test_ids_stay_with_people_and_cameras_share_nothing():
    tracker, other = Tracker(), Tracker()
    assert tracker.update(boxes_at(0, 300, 600, 900), 0).identities() == [1, 2, 3, 4]
    assert other.update(boxes_at(900), 0).identities() == [1]
    assert tracker.update(boxes_at(905, 5, 305), 0.1).identities() == [4, 1, 2]
    assert tracker.update(boxes_at(310, 1500, score=0.15), 0.2).identities() == [2]
    assert tracker.update(boxes_at(), 2.1).identities() == []
    assert tracker.update(boxes_at(600, 310), 2.15).identities() == [5, 2]


@pytest.mark.parametrize("turn_back", [False, True])
def test_two_who_meet_keep_their_ids(turn_back):
    tracker = Tracker()
    for step in range(41):
        gone = 10 * (20 - abs(20 - step) if turn_back else step)
        red, blue, image = 100 + gone, 500 - gone, np.zeros((300, 700, 3), np.uint8)
        image[100:280, blue : blue + 60], image[100:280, red : red + 60] = (0, 0, 255), (255, 0, 0)
        found = tracker.update(boxes_at(red, blue) if abs(red - blue) > 45 else boxes_at(red), step / 10, image)
        assert found.identities() == [1, 2][: len(found)]


def test_someone_who_falls_unseen_keeps_their_id():
    follower = Follower(Actors(lambda time: [] if 1.1 < time < 1.9 else [figure_at(time, 1)]))
    assert {i for time, image in follower.model.frames(3, 10) for i in follower.step(image, time).identities()} == {1}


def test_joints_are_steadied_at_rest_and_keep_up_in_a_fall():
    noise = np.random.default_rng(0)
    follower = Follower(Actors(lambda time: [figure_at(time, 2) + noise.normal(0, 2, (17, 2))]))
    errors = np.array(
        [follower.step(image, t).keypoints[0].numpy() - figure_at(t, 2) for t, image in follower.model.frames(3)]
    )
    assert errors[15:60].std() < 1.2
    assert np.abs(errors[60:]).mean(1).max() < 5


def test_a_top_down_model_holds_on_to_someone_whom_the_detector_loses(ghrcpn):
    class Forgetful:
        person_threshold, calls = 0.3, 0

        def predict_batch(self, images, **options):
            self.calls += 1
            return [found[: self.calls == 1] for found in ghrcpn.detector.predict_batch(images)]

    follower, image = Follower(ghrcpn, Forgetful()), read_image(PHOTO)
    for step in range(6):
        people = follower.step(np.roll(image, 8 * step, 1), step / 10)
        assert people.identities() == [1]
    assert (people.keypoints[0, 0] - torch.tensor([224 + 40, 124])).norm() < 20
    assert len(follower.step(0 * image, 0.6)) == 0


def test_predict_on_video_writes_tracks_and_names_a_bad_file(capsys):
    write_video(Path("in/a.mp4"), [read_image(PHOTO)] * 3, [0, 0.1, 0.3])
    Path("in/bad.mp4").write_bytes(b"nothing")
    assert main(["predict", "in"]) == 1
    assert "bad.mp4" in capsys.readouterr().err
    frames = [json.loads(line) for line in Path("predictions/a.pred.jsonl").read_text().splitlines()]
    assert [(round(f["time"], 3), f["instances"][0]["track_ids"]) for f in frames] == [(0, 1), (0.1, 1), (0.3, 1)]
    assert len(list(read_frames(Path("predictions/a.pred.mp4")))) == 3
    assert not list(Path("predictions").glob("bad*"))
