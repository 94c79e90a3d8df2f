"""Windows, skeleton files, videos as labels, and the default action weights."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from poseseg import STGCN, ActionDataModule, Skeleton
from poseseg.cli import main
from poseseg.codecs.motion import Motion, MotionCodec
from poseseg.data import Clip, read_clips, write_clips
from poseseg.data.actions.clips import hold_out_clips
from poseseg.labeling import extract_skeletons
from poseseg.models.stgcn.graph import adjacency
from poseseg.structures import COCO, MPII
from tests.actors import Actors
from tests.figures import figure_at, write_actions, write_video

CODEC = MotionCodec(20, 2.0)


@pytest.fixture(scope="module")
def model():
    return STGCN.from_pretrained()


def fall(rate=30, falls_at=1.0, seconds=2.0):
    times = np.arange(round(seconds * rate) + 1) / rate
    return Motion(times, np.stack([figure_at(time, falls_at) for time in times]), np.ones((len(times), 17)))


@pytest.mark.parametrize(
    ("partition", "counts"), [("uniform", [49]), ("distance", [17, 32]), ("spatial", [17, 16, 16])]
)
def test_partitions_split_one_normalised_graph(partition, counts):
    assert adjacency(COCO, partition).count_nonzero((1, 2)).tolist() == counts
    for skeleton in (COCO, MPII, Skeleton(["a"]), Skeleton([*"abcd"], limbs=[(0, 1), (1, 2), (2, 0)])):
        torch.testing.assert_close(adjacency(skeleton, partition).sum((0, 1)), torch.ones(len(skeleton)))
        assert STGCN("small", skeleton=skeleton, partition=partition)(torch.rand(2, 3, 9, len(skeleton), 2)).shape == (
            2,
            4,
        )


def test_size_and_place_change_nothing_but_the_fall_still_goes_down(model):
    motion = fall()
    moved = motion._replace(keypoints=3 * motion.keypoints + [700, -40])
    window = CODEC.encode(motion, 2)
    np.testing.assert_allclose(CODEC.encode(moved, 2), window, atol=1e-5)
    assert window[1, -1, 0] - window[1, 0, 0] > 1.4
    assert model.predict(moved.keypoints).name == model.predict(motion.keypoints).name == "falling"


@pytest.mark.parametrize("rate", [10, 25, 60])
def test_windows_are_in_seconds(rate, model):
    for motion in (fall(rate), fall(rate).select(np.arange(2 * rate + 1) % 3 != 1)):
        np.testing.assert_allclose(CODEC.encode(motion, 2), CODEC.encode(fall(), 2), atol=0.2)
        assert model.predict(motion.keypoints, times=motion.times).name == "falling"


@pytest.mark.parametrize("missing", [[15, 16], [11, 12], [11, 12, 13, 14, 15, 16]])
@pytest.mark.parametrize("frames", [slice(None), slice(20, 45)])
def test_missing_joints_neither_jump_nor_hide_a_fall(missing, frames, model):
    motion = fall()
    motion.keypoints[frames, missing], motion.scores[frames, missing] = np.nan, 0
    window = CODEC.encode(motion, 2)
    assert np.abs(np.diff(window[:2], axis=1)).max() < 0.9
    assert not window[2, 10, missing].any()
    assert model.predict(motion.keypoints, motion.scores).name == "falling"


def test_stillness_and_getting_up_are_ordinary_and_three_frames_are_unknown(model):
    assert model.predict(fall(falls_at=9).keypoints).name == "ordinary"
    assert model.predict(fall(falls_at=-9).keypoints).name == "ordinary"
    assert model.predict(fall().keypoints[::-1]).name == "ordinary"
    assert model.predict(fall().keypoints[:3], frame_rate=2) == ("unknown", 0, {})
    assert model.predict(fall().keypoints, np.zeros((61, 17))).name == "unknown"


def test_other_skeletons_are_converted_by_name_or_refused(model):
    points, order = fall().keypoints, np.random.default_rng(0).permutation(17)
    eighteen, names = np.concatenate([points[:, order], points[:, :1]], 1), [*(COCO.joints[i] for i in order), "neck"]
    assert model.predict(eighteen, skeleton=names).probabilities == pytest.approx(model.predict(points).probabilities)
    with pytest.raises(ValueError, match="skeleton="):
        model.predict(eighteen)
    with pytest.raises(ValueError, match="lack"):
        model.predict(points, skeleton=[f"j{i}" for i in range(17)])


def test_our_files_round_trip_and_a_newer_one_is_refused(tmp_path):
    clips = read_clips(write_actions(tmp_path / "a.npz"))
    clips.clips[0] = replace(clips.clips[0], name="工地 é", split="test")
    write_clips(clips, "b.npz")
    for before, after in zip(clips.clips, read_clips("b.npz").clips, strict=True):
        assert replace(before, motion=None) == replace(after, motion=None)
        np.testing.assert_equal(tuple(before.motion), tuple(after.motion))
    np.savez("newer.npz", **dict(np.load("b.npz")) | {"format_version": 2})
    with pytest.raises(ValueError, match="Upgrade"):
        read_clips("newer.npz")
    Path("cut.npz").write_bytes(Path("b.npz").read_bytes()[:500])
    with pytest.raises(ValueError, match=r"cut\.npz"):
        read_clips("cut.npz")


def pyskl_content():
    people = np.stack([np.zeros((61, 17, 2)), fall().keypoints]).astype(np.float16)
    scores = np.asfortranarray(np.stack([np.zeros((61, 17)), np.ones((61, 17))]))
    records = [
        {"frame_dir": name, "label": np.int64(i % 2), "img_shape": (9, 9), "keypoint": people, "keypoint_score": scores}
        for i, name in enumerate("abc")
    ]
    splits = {"xsub_train": ["a", "b"], "xsub_val": ["c"], "xview_train": ["c"], "xview_val": ["a", "b"]}
    return {"split": splits, "annotations": records}


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_pyskl_files_are_read(protocol):
    Path("ntu.pkl").write_bytes(pickle.dumps(pyskl_content(), protocol))
    with pytest.raises(ValueError, match="xsub, xview"):
        ActionDataModule("ntu.pkl")
    with pytest.warns(UserWarning, match="3 clips have several people"):
        data = ActionDataModule("ntu.pkl", protocol="xsub", class_names=["sit", "fall"])
    assert [(clip.name, clip.label) for clip in data.train_set + data.val_set] == [
        ("a", "sit"),
        ("b", "fall"),
        ("c", "sit"),
    ]
    np.testing.assert_allclose(data.val_set[0].motion.keypoints, fall().keypoints, atol=0.2)
    with pytest.raises(ValueError, match=r"annotations\[0\].*skeleton="):
        ActionDataModule("ntu.pkl", protocol="xsub", skeleton="lsp")


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize("extra", [Touches(), np.array([1, "a"], object)])
def test_a_pickle_with_anything_else_is_refused_unrun(extra):
    Path("bad.pkl").write_bytes(pickle.dumps(pyskl_content() | {"extra": extra}))
    with pytest.raises(ValueError, match=r"bad\.pkl was refused"):
        read_clips("bad.pkl")
    assert not Path("ran").exists()


@pytest.mark.parametrize("seed", range(4))
def test_no_video_is_on_both_sides_and_every_class_is(seed):
    clips = [Clip(f"cam{'abcde'[i % 5]}_{i}", "xy"[i % 2], None) for i in range(50)]
    clips += [Clip(f"run{i}", "z", None) for i in range(30)]
    train, val = hold_out_clips(clips, 0.2, seed)
    assert (train, val) == hold_out_clips(clips, 0.2, seed)
    assert {clip.label for clip in train} == {clip.label for clip in val} == {*"xyz"}
    assert not {c.name[:4] for c in train if c.label != "z"} & {c.name[:4] for c in val}
    assert 4 <= sum(clip.label == "z" for clip in val) <= 8


def acted(path, actors, seconds=2):
    times = np.arange(10 * seconds) / 10
    return write_video(path, (actors.image(time) for time in times), times)


def test_clips_in_class_folders_are_posed_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    actors = Actors(lambda time: [figure_at(time, 1)])
    for name in ("train/falling/a.mp4", "val/falling/b.mp4", "train/ordinary/c.mp4"):
        acted(tmp_path / "set" / name, actors, 2 + name.count("b"))
    data, calls = ActionDataModule("set", pose_model=actors), actors.calls
    assert (data.class_names, len(data.train_set), [clip.name for clip in data.val_set]) == (
        ["falling", "ordinary"],
        2,
        ["b"],
    )
    np.testing.assert_allclose(data.val_set[0].motion.keypoints[-1], figure_at(2.9, 1), atol=0.01)
    extract_skeletons("set", "set.npz", actors)
    assert [clip.name for clip in ActionDataModule("set.npz").val_set] == ["b"]
    assert actors.calls == calls == 50
    acted(tmp_path / "set/loose.mp4", actors)
    with pytest.raises(ValueError, match=r"loose\.mp4 lie in no class"):
        ActionDataModule("set", pose_model=actors)


def test_labelimg_frames_choose_the_person_and_the_moment(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    actors = Actors(lambda time: [figure_at(time), figure_at(time, 3, feet=(600, 300))])
    acted(tmp_path / "set/cam1.mp4", actors, 5)
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    for name, label, box in (
        ("cam1_0010", "walking", (160, 100, 240, 300)),
        ("cam1_0040", "falling", (600, 260, 800, 340)),
    ):
        text = f"<annotation><object><name>{label}</name><bndbox>{corners.format(*box)}</bndbox></object></annotation>"
        Path(f"set/{name}.xml").write_text(text)
    walking, falling = read_clips("set", pose_model=actors).clips
    assert (walking.label, walking.video, falling.label) == ("walking", "cam1", "falling")
    assert walking.motion.keypoints[..., 0].max() < 300 < falling.motion.keypoints[..., 0].min()
    assert falling.motion.times[[0, -1]] == pytest.approx([2.8, 4.9])
    monkeypatch.delattr("av.open")  # a second run decodes nothing
    assert np.array_equal(read_clips("set", pose_model=actors).clips[1].motion.times, falling.motion.times)


def test_the_command_line_fine_tunes_and_scores_by_class(tmp_path, capsys):
    clips = str(write_actions(tmp_path / "clips.npz"))
    assert main(["fit", "--model", "stgcn_s", "--data", clips, "--trainer.max_epochs=2", "--output", "mine"]) == 0
    assert STGCN.from_pretrained("mine").class_names == ["ordinary", "falling"]
    assert list(tmp_path.glob("lightning_logs/*/predictions/*.jpg"))
    assert main(["validate", "--model", "mine", "--data", clips]) == 0
    assert "accuracy 100.0" in capsys.readouterr().out
    assert main(["predict", "clips.npz", "--model", "mine"]) == 1
