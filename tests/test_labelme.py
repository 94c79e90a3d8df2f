import base64
import json

import pytest
import torch

from poseseg.data import read_annotations
from poseseg.errors import DataError
from poseseg.structures import COCO
from tests.figures import photo, save


def shape(label, kind, *points, group=None, **more):
    return {"label": label, "shape_type": kind, "points": points, "group_id": group} | more


def person(x1, x2, group=None):
    return shape("person", "rectangle", [x1, 0], [x2, 100], group=group)


def point(label, x, group=None, **more):
    return shape(label, "point", [x, 50], group=group, **more)


@pytest.fixture
def read(tmp_path):
    def write_and_read(*shapes, **options):
        save(photo(tmp_path / "a.jpg").with_suffix(".json"), shapes=shapes, imagePath="a.jpg", imageData=None)
        return read_annotations(tmp_path, **options)[0].instances

    return write_and_read


def test_groups_make_people_and_names_place_joints(read):
    people = read(
        point("left_wrist", 31, 1, flags={"occluded": True}),
        person(0, 100, 0),
        point("nose", 30, 1),
        point("nose", 20, 0),
        person(0, 110, 1),
        point("right_wrist", 21, 0, description="1"),
    )
    assert people.skeleton == COCO
    assert people.keypoints[:, [0, 9, 10], 0].tolist() == [[20, 0, 21], [30, 31, 0]]
    assert people.keypoint_scores[:, [0, 9, 10]].tolist() == [[1, 0, 1], [1, 1, 0]]
    assert people.visibility[:, [0, 9, 10]].tolist() == [[1, 0, 0], [1, 0, 0]]


def test_loose_points_join_the_one_person_that_holds_them(read):
    helmet = shape("helmet", "rectangle", [0, 40], [30, 60])
    people = read(person(0, 50), helmet, person(100, 150), point("nose", 120), point("nose", 10))
    assert people.keypoints[:, 0, 0].tolist() == [10, 0, 120]
    assert len(read(point("nose", 10), point("left_eye", 30))) == 1
    assert read(person(0, 50), person(100, 150), point("nose", 120, 7)).keypoints[:, 0, 0].tolist() == [0, 120]


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([person(0, 100), person(50, 150), point("nose", 70)], "could belong to 2 boxes"),
        ([person(0, 50), person(100, 150), point("nose", 70)], "none of the 2 boxes"),
        ([person(0, 100, 3), point("nose", 10, 3), point("Nose", 20, 3)], "group 3: one person has 'Nose' twice"),
        ([point("nose", 10), point("nose", 90)], "twice"),
        ([shape("nose", "point", [1, "x"])], r"shapes\[0\]: points must be 2 numbers"),
        ([{"shape_type": "point"}], "lacks the field 'label'"),
    ],
)
def test_what_is_ambiguous_or_broken_is_reported(shapes, message, read):
    with pytest.raises(DataError, match=rf"a\.json.*{message}"):
        read(*shapes)


def test_rectangles_circles_and_polygons(read):
    fingers = [shape("hand", "polygon", [x, 10], [x + 10, 10], [x + 10, 30], [x, 30], group=0) for x in (100, 130)]
    shapes = [shape("box", "rectangle", [90, 80], [10, 20]), shape("ball", "circle", [50, 50], [50, 70]), *fingers]
    with pytest.warns(UserWarning, match=r"type 'linestrip': 1, in a\.json"):
        things = read(*shapes, shape("x", "linestrip", [0, 0], [5, 5]))
    assert things.boxes.tolist() == [[10, 20, 90, 80], [30, 30, 70, 70], [100, 10, 140, 30]]
    assert things.masks.shape == (3, 100, 200)
    assert things.masks.sum((1, 2)).tolist() == pytest.approx([0, 3.1416 * 20**2, 400], rel=0.01)
    assert torch.equal(things[2].masks, things.masks[2:])


def test_windows_paths_and_chinese_labels(tmp_path):
    image = photo(tmp_path / "img/a.jpg")
    text = json.dumps(
        {
            "shapes": [shape("工人", "rectangle", [0, 0], [9, 9]), point("左肩", 5), point("右肩", 6)],
            "imagePath": "..\\img\\a.jpg",
        },
        ensure_ascii=False,
    )
    (file := tmp_path / "labels/a.json").parent.mkdir()
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        file.write_text(text, encoding=encoding)
        found = read_annotations(file.parent)
        assert (found[0].image_path, found.class_names, found.skeleton.flip) == (image, ["工人"], (1, 0))
    file.write_text(text, encoding="gbk")
    with pytest.raises(DataError, match="encoding is not UTF-8"):
        read_annotations(file.parent)


def test_a_misspelt_joint_is_noticed(read):
    shapes = [*(point("left_wrist", 10 * i, i) for i in range(5)), point("left_wirst", 90, 9)]
    with pytest.warns(UserWarning, match="Should it be 'left_wrist'"):
        read(*shapes)
    with pytest.raises(DataError, match="'left_wirst' is no joint"):
        read(*shapes, skeleton="coco")


def test_photos_without_labels_are_left_out_and_names_say_nothing_of_splits(read, tmp_path):
    photo(tmp_path / "b.jpg")
    with pytest.warns(UserWarning, match=r"Left out 1 images.*b\.jpg"):
        read(person(0, 50))
    save(photo(tmp_path / "test_shots/val_1.jpg").with_suffix(".json"), shapes=[], imagePath="renamed.jpg")
    assert [sample.split for sample in read_annotations(tmp_path / "test_shots")] == [None]


def test_a_file_without_its_image_uses_the_copy_inside_it(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    pixels = photo(tmp_path / "far/away/a.png").read_bytes()
    labels = {"shapes": [person(0, 50)], "imagePath": "a.png"}
    with pytest.raises(DataError, match=r"imagePath a\.png is missing"):
        read_annotations(save(tmp_path / "labels/a.json", **labels).parent)
    save(tmp_path / "labels/a.json", **labels, imageData=base64.b64encode(pixels).decode())
    with pytest.warns(UserWarning, match="taken from imageData"):
        assert read_annotations(tmp_path / "labels")[0].image_path.read_bytes() == pixels
