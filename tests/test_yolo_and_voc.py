import pytest

from poseseg import DetectionDataModule
from poseseg.data import read_annotations
from poseseg.errors import DataError
from poseseg.structures import COCO
from tests.figures import photo, save

BOX = "0 0.5 0.5 0.2 0.4"


def write(path, text, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, **{"encoding": "utf-8"} | options)
    return path


@pytest.fixture
def read(tmp_path):
    def write_and_read(rows, more="names: [person]", **options):
        photo(tmp_path / "images/train/a.jpg")
        write(tmp_path / "labels/train/a.txt", rows, **options)
        return read_annotations(write(tmp_path / "data.yaml", f"path: C:\\old\\set\ntrain: images/train\n{more}"))

    return write_and_read


@pytest.mark.parametrize("options", [{}, {"newline": "\r\n", "encoding": "utf-8-sig"}])
def test_rows_become_pixels(options, read):
    found = read(f"{BOX}\n\n1\t0.1 0.1 0.3 0.1 0.3 0.5 \n", "names: {0: no, 1: 010}", **options)
    assert found.class_names == ["no", "010"]
    assert found[0].instances.boxes.tolist() == [[80, 30, 120, 70], [20, 10, 60, 50]]
    assert int(found[0].instances.masks[1].sum()) == pytest.approx(800, abs=25)


@pytest.mark.parametrize(
    ("rows", "shape", "message"),
    [
        (BOX + " 0.5 0.5 2" * 9, "[17, 3]", "line 1: found 32 columns, expected 56"),
        (f"{BOX}\n0 100 50 40 40", "", r"line 2: found 100, expected values in 0\.\.1"),
        (BOX + " 100 50 2", "[1, 3]", "found 100"),
        ("3 0.5 0.5 0.2 0.4", "", "found the class 3"),
        ("0 0,5 0,5 0,2 0,4", "", "must be 5 numbers"),
        (BOX + " 0.5 0.5 2" * 17, "", "give data.yaml a kpt_shape"),
    ],
)
def test_a_wrong_row_is_named(rows, shape, message, read):
    with pytest.raises(DataError, match=rf"a\.txt.*{message}"):
        read(rows, f"names: [person]\nkpt_shape: {shape}")


def test_joints_are_never_named_by_their_number(read):
    rows, start = BOX + " 0.5 1.07 2" * 17, "names: [person]\nkpt_shape: [17, 3]\nflip_idx: "
    with pytest.warns(UserWarning, match="new to every model"):
        unnamed = read(rows, f"{start}{list(range(17))}")
    assert (unnamed.skeleton.joints[0], unnamed.skeleton.flip) == ("joint_0", None)
    assert unnamed[0].instances.keypoints[0, 0].tolist() == [100, 107]
    with pytest.warns(UserWarning, match="taken to be COCO's"):
        assert read(rows, f"{start}{list(COCO.flip)}").skeleton == COCO


def test_roboflows_layout_with_a_background_and_a_download_script(tmp_path):
    for split in ("train", "valid"):
        photo(tmp_path / f"set/{split}/images/a.jpg")
        write(tmp_path / f"set/{split}/labels/a.txt", BOX)
    photo(tmp_path / "set/train/images/empty.jpg")
    write(
        tmp_path / "set/data.yaml",
        "train: ../train/images\nval: ../valid/images\nnames: [a]\ndownload: open('ran', 'w')",
    )
    with pytest.warns(UserWarning, match="1 images have no label file"):
        data = DetectionDataModule(tmp_path / "set")
    assert ([len(sample.instances) for sample in data.train_set], len(data.val_set)) == ([1, 0], 1)
    assert not (tmp_path / "ran").exists()


def test_labelimgs_text_files_need_no_yaml(tmp_path):
    write(photo(tmp_path / "a.jpg").with_suffix(".txt"), "1 0.5 0.5 0.2 0.4")
    write(tmp_path / "classes.txt", "dog\nhard hat\n")
    found = read_annotations(tmp_path)
    assert (found.class_names, found[0].instances.labels.tolist()) == (["dog", "hard hat"], [1])


def test_no_training_on_an_empty_set(read, tmp_path):
    read("")
    with pytest.raises(DataError, match="no training photo has a labelled object"):
        DetectionDataModule(tmp_path).train_dataloader()


def voc(*boxes, size=(0, 0), name="helmet"):
    objects = [
        f"<object><part><name>head</name></part><bndbox><ymax>{y2}</ymax><xmin>{x1}</xmin><xmax> {x2} </xmax>"
        f"<ymin>{y1}</ymin></bndbox><difficult>{hard}</difficult><name>{name}</name></object>"
        for x1, y1, x2, y2, hard in boxes
    ]
    stated = f"<size><height>{size[0]}</height><width>{size[1]}</width></size><filename>stale.jpg</filename>"
    return f"<annotation>{''.join(objects)}{stated}</annotation>"


def test_voc_as_people_save_it(tmp_path):
    write(
        photo(tmp_path / "a.jpg").with_suffix(".xml"),
        voc((12.7, 1, 50, 60, 0), (30, 5, 30, 40, 0), (90, 80, 11, 21, 1)),
    )
    with pytest.warns(UserWarning, match=r"empty boxes: 1, in a\.xml"):
        (sample,) = read_annotations(tmp_path)
    assert sample.size == (100, 200)
    assert sample.instances.boxes.flatten().tolist() == pytest.approx([11.7, 0, 50, 60, 10, 20, 90, 80])
    assert (sample.instances.ignore.tolist(), sample.instances.class_names) == ([False, True], ["helmet"])


def test_the_devkits_layout(tmp_path):
    for stem, split in (("a", "train"), ("b", "val")):
        photo(tmp_path / f"JPEGImages/{stem}.jpg")
        photo(tmp_path / f"SegmentationClass/{stem}.png")
        write(tmp_path / f"Annotations/{stem}.xml", voc((1, 1, 9, 9, 0)))
        write(tmp_path / f"ImageSets/Main/{split}.txt", f"{stem}\n")
    for path in (tmp_path, tmp_path / "Annotations"):
        assert [(s.image_path.name, s.split) for s in read_annotations(path)] == [("a.jpg", "train"), ("b.jpg", "val")]


def test_equal_stems_find_the_image_of_their_own_split(tmp_path):
    for split in ("train", "val"):
        photo(tmp_path / f"pictures/{split}/1.jpg")
        write(tmp_path / f"xml/{split}/1.xml", voc((1, 1, 9, 9, 0)))
    assert [(s.image_path.parent.name, s.split) for s in read_annotations(tmp_path)] == [
        ("train", "train"),
        ("val", "val"),
    ]


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        (voc((1, 1, 9, 9, 0), name="安全帽"), "gbk", "UTF-8"),
        (voc((1, 1, 9, 9, 0))[:-9], "utf-8", "not valid XML"),
        (voc((1, 1, "", 9, 0)), "utf-8", "object 1: xmax"),
        (voc((1, 1, 9, 9, 0), size=(200, 100)), "utf-8", "EXIF"),
        (voc((1, 1, 9, 9, 0), size=(50, 100)), "utf-8", "resized"),
    ],
)
def test_a_wrong_xml_file_is_named(text, encoding, message, tmp_path):
    write(photo(tmp_path / "a.jpg").with_suffix(".xml"), text, encoding=encoding)
    with pytest.raises(DataError, match=rf"a\.xml.*{message}"):
        read_annotations(tmp_path)


def test_two_sets_of_labels_for_the_same_photos_are_not_mixed(tmp_path):
    photo(tmp_path / "photos/a.jpg")
    for folder in ("old", "new"):
        write(tmp_path / folder / "a.xml", voc((1, 1, 9, 9, 0)))
    with pytest.raises(DataError, match=r"both label a\.jpg"):
        read_annotations(tmp_path)


def test_pixels_in_one_bare_text_file_are_an_error_and_not_a_background(tmp_path):
    for stem, row in (("a", BOX), ("b", "0 100 50 40 40")):
        photo(tmp_path / f"images/{stem}.jpg")
        write(tmp_path / f"labels/{stem}.txt", row)
    write(tmp_path / "classes.txt", "dog")
    with pytest.raises(DataError, match=r"b\.txt: line 1: found 100"):
        read_annotations(tmp_path)


def test_unrelated_files_do_no_harm_and_a_persons_labels_win(tmp_path):
    write(photo(tmp_path / "a.jpg").with_suffix(".xml"), voc((1, 1, 9, 9, 0)))
    write(tmp_path / "losses.txt", "1 0.5 0.4 0.3 0.2")
    write(tmp_path / "template.yaml", "{{ not: yaml")
    box = {"label": "person", "shape_type": "rectangle", "points": [[0, 0], [9, 9]]}
    save(tmp_path / "a.json", shapes=[box], imagePath="a.jpg", flags={"model-labelled": True})
    with pytest.warns(UserWarning, match=r"labels as labelme and voc\. Reading voc"):
        assert read_annotations(tmp_path).class_names == ["helmet"]
    assert read_annotations(tmp_path, format="labelme").class_names == ["person"]
