import json

import numpy as np
import pytest
import torch
from PIL import Image

from poseseg import PoseDataModule
from poseseg.cli import main
from poseseg.data import PoseAugmentation
from poseseg.errors import DataError
from poseseg.media import image_size, images, read_image
from tests.figures import photo, save, tiny_pose_model

T = Image.Transpose
STORED_AS = [
    None,
    T.FLIP_LEFT_RIGHT,
    T.ROTATE_180,
    T.FLIP_TOP_BOTTOM,
    T.TRANSPOSE,
    T.ROTATE_90,
    T.TRANSVERSE,
    T.ROTATE_270,
]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_labels_sit_on_their_pixel_in_every_exif_orientation(orientation, tmp_path):
    upright = np.zeros((60, 40, 3), np.uint8)
    upright[12:19, 7:14] = 255
    picture, exif = Image.fromarray(upright), Image.Exif()
    exif[0x0112] = orientation
    (picture if orientation == 1 else picture.transpose(STORED_AS[orientation - 1])).save("a.jpg", exif=exif)
    shapes = [
        {"label": "nose", "shape_type": "point", "points": [[10, 15]]},
        {"label": "person", "shape_type": "rectangle", "points": [[0, 0], [40, 60]]},
    ]
    save(tmp_path / "a.json", shapes=shapes, imagePath="a.jpg", imageHeight=60, imageWidth=40)
    data = PoseDataModule(tmp_path, augmentation=PoseAugmentation(occlusion_probability=0, light_and_blur=False))
    data.setup("fit")
    crops, joints, labelled, *_ = next(iter(data.train_dataloader()))
    x, y = joints[0][labelled[0]][0].round().long()
    assert crops[0, y, x].min() > 200
    result = tiny_pose_model().predict("a.jpg", boxes=[[0, 0, 40, 60]])
    assert image_size("a.jpg") == result.image.shape[:2] == (60, 40)
    assert result.plot().size == (40, 60)


def test_every_kind_of_input_gives_the_same_pixels():
    red = np.zeros((8, 9, 3), np.uint8) + np.uint8([255, 0, 0])
    Image.fromarray(red).save("red.png")
    bgr, tensor = red[..., ::-1].copy(), torch.from_numpy(red).permute(2, 0, 1)
    for source in ("red.png", Image.open("red.png"), red, tensor, tensor / 255):
        assert np.array_equal(read_image(source), red)
    assert np.array_equal(read_image(bgr, "bgr"), red)
    tiny_pose_model().predict(bgr, boxes=[[0, 0, 9, 8]], channel_order="bgr").plot()
    assert np.array_equal(bgr, red[..., ::-1])


@pytest.mark.parametrize("mode", ["L", "RGBA", "P", "CMYK", "I;16"])
def test_every_mode_matches_its_eight_bit_counterpart(mode):
    grey = np.arange(256, dtype=np.uint8).reshape(16, 16)
    picture = Image.fromarray(grey.astype(np.uint16) * 257) if mode == "I;16" else Image.fromarray(grey).convert(mode)
    picture.save(path := "a.tif" if mode == "CMYK" else "a.png")
    assert np.array_equal(read_image(path), grey[..., None].repeat(3, 2))


def test_normalised_arrays_and_huge_files_are_refused(tmp_path, monkeypatch):
    with pytest.raises(DataError, match="Do not normalise"):
        read_image(np.random.default_rng(0).normal(size=(8, 8, 3)))
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    with pytest.raises(DataError, match=r"big\.png: larger than"):
        read_image(photo(tmp_path / "big.png"))


def test_an_untidy_folder_is_predicted_once_each_and_the_bad_file_is_named(tmp_path, capsys):
    folder = tmp_path / "工地 é"
    for name in ("A.JPG", "b.png", "b.jpg", "x/1.jpg", "y/1.jpg"):
        photo(folder / name)
    (folder / "empty.jpg").touch()
    for _ in range(2):  # its own pictures are not taken for photos
        assert main(["predict", str(folder), "-o", str(folder / "out"), "-m", "yolov5t_swin"]) == 1
    assert "empty.jpg" in capsys.readouterr().err
    assert len(list(folder.rglob("*.pred.jpg"))) == 5
    results = [json.loads(path.read_text()) for path in folder.rglob("*.pred.json")]
    assert sorted(result["image"] for result in results if "error" not in result) == [
        "1.jpg",
        "1.jpg",
        "A.JPG",
        "b.jpg",
        "b.png",
    ]
