import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import poseseg
from poseseg.cli import main
from poseseg.cli.demo import PHOTO
from poseseg.data import inspect_annotations, read_annotations, write_annotations
from poseseg.labeling import prelabel
from poseseg.media.video import read_frames
from tests.figures import photo, save
from tests.test_labelme import person, point


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for i in range(3):
        Image.open(PHOTO).resize((256, 256)).rotate(8 * i).save(folder / f"{i}.jpg")
    Image.new("RGB", (64, 64)).save(folder / "nobody.jpg")
    return folder


def write_video(path, pictures, rate=10, rotation=0):
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", rate, width=pictures[0].width, height=pictures[0].height, bit_rate=10**7)
        if rotation:
            stream.set_display_rotation(rotation)
        for picture in [*map(av.VideoFrame.from_image, pictures), None]:
            container.mux(stream.encode(picture))


def test_photos_are_labelled_and_train_with_no_step_between(photos, trainer, ghrcpn):
    assert main(["label", str(photos)]) == 0
    data = poseseg.PoseDataModule(photos)
    samples = {sample.image_path.stem: sample for sample in [*data.train_set, *data.val_set]}
    assert data.skeleton == ghrcpn.skeleton
    assert all(sample.model_labelled for sample in samples.values())
    assert samples["0"].instances.keypoints[0, 0].tolist() == pytest.approx([112, 62], abs=4)
    assert not samples["0"].instances.keypoint_scores[0, 13:].any()
    fitter = trainer()
    fitter.fit(poseseg.GHRCPN.from_pretrained(skeleton=data.skeleton), datamodule=data)
    assert fitter.global_step == 1


def test_a_persons_work_is_never_overwritten(photos, ghrcpn):
    (photos / "0.json").write_text("half-saved by hand")
    (photos / "1.xml").write_text("<annotation/>")
    (photos / "cut.jpg").write_bytes(b"\xff\xd8")
    with pytest.warns(UserWarning, match=r"cut\.jpg"):
        outcome = prelabel(ghrcpn, photos)
    assert {file.name for file, _ in outcome.written} == {"nobody.json", "2.json"}
    assert (len(outcome.already_labelled), len(outcome.unreadable)) == (2, 1)
    assert (photos / "0.json").read_text() == "half-saved by hand"


def test_an_output_folder_lists_the_least_certain_first_and_fills_up_in_rounds(photos, ghrcpn):
    prelabel(ghrcpn, photos, "review", limit=3)
    first = {file: file.read_bytes() for file in sorted(Path("review").glob("*.json"))}
    certainties = [json.loads(content)["poseseg"]["certainty"] for content in first.values()]
    assert len(certainties) == 3
    assert certainties == sorted(certainties)
    assert not list(photos.glob("*.json"))
    assert len(prelabel(ghrcpn, photos, "review").written) == 1
    assert all(file.read_bytes() == content for file, content in first.items())


def test_video_frames_are_labelled_by_time(ghrcpn):
    write_video("clip.mp4", [Image.open(PHOTO).resize((128, 128)).rotate(i) for i in range(25)])
    with pytest.raises(ValueError, match="output folder"):
        prelabel(ghrcpn, "clip.mp4")
    prelabel(ghrcpn, "clip.mp4", "frames", every=1)
    assert sorted(int(sample.image_path.stem[-7:]) for sample in read_annotations("frames")) == [0, 10, 20]


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_phone_clips_come_upright(rotation):
    upright = Image.open(PHOTO).crop((0, 0, 320, 480))
    write_video("phone.mp4", [upright.rotate(-rotation, expand=True)], rotation=rotation)
    (frame,) = read_frames(Path("phone.mp4"))
    assert np.abs(frame.image.astype(int) - upright).mean() < 8


def test_labelmes_own_reader_opens_our_files(photos, figures, ghrcpn):
    reader = pytest.importorskip("labelme._label_file", exc_type=ImportError)
    prelabel(ghrcpn, photos)
    write_annotations(read_annotations(figures), "written", "labelme")
    opened = reader.read_label_file(str(photos / "0.json"))
    assert opened.flags == {"model-labelled": True}
    assert len(reader.read_label_file("written/images/val/val_0.json").shapes) == 18
    # Saved again by Labelme, with the flag unticked.
    shapes = [{key: value for key, value in shape.items() if key != "other_data"} for shape in opened.shapes]
    size = {"image_height": 256, "image_width": 256, "flags": {"model-labelled": False}}
    before = read_annotations(photos)[0]
    reader.write_label_file(
        str(photos / "0.json"), shapes=shapes, image_path="0.jpg", other_data=opened.other_data, **size
    )
    after = read_annotations(photos)[0]
    assert (after.instances.to_dict(), after.model_labelled) == (before.instances.to_dict(), False)


def test_inspect_lists_every_problem_and_draws_the_rest(tmp_path, capsys):
    cases = {
        "train/good": [person(0, 50), point("nose", 10)],
        "train/twice": [person(0, 50), person(0, 50)],
        "train/stray": [person(0, 20), point("nose", 190)],
        "train/vague": [person(0, 90), person(10, 99), point("nose", 50)],
        "train/cut": [],
        "val/copy": [person(0, 900) | {"label": "[bold]Person"}],
    }
    for name, shapes in cases.items():
        save(
            photo(tmp_path / f"set/{name}.jpg").with_suffix(".json"), shapes=shapes, imagePath=f"{Path(name).name}.jpg"
        )
    shutil.copy("set/train/good.jpg", "set/val/copy.jpg")
    Path("set/train/cut.jpg").write_bytes(Path("set/train/cut.jpg").read_bytes()[:2000])
    Path("set/train/broken.json").write_text('{"shapes": [')
    problems = "\n".join(inspect_annotations("set").problems)
    for expected in (
        "broken.json: not valid JSON",
        "vague.json",
        "cut.jpg: not a readable image",
        "the same box twice: twice.jpg",
        "far outside its box: stray.jpg",
        "far outside the image: copy.jpg",
        "a copy in another split: good.jpg = copy.jpg",
        "never trained: [bold]Person",
        "never labelled: left_eye",
    ):
        assert expected in problems
    assert main(["inspect", "set", "--sheet", "sheet.png", "--convert", "coco", "tidy"]) == 0
    assert "│ [bold]Person" in capsys.readouterr().out
    assert Image.open("sheet.png").size == (4 * 320, 320)
    assert len(read_annotations("tidy")) == 4
