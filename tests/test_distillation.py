import shutil

import pytest
import torch

import poseseg
from poseseg import PoseDataModule
from poseseg.cli.demo import PHOTO
from poseseg.errors import DataError
from poseseg.media import read_image
from poseseg.ops import invert, transform_points, warp
from tests.figures import tiny_pose_model


@pytest.mark.parametrize(
    ("size", "geometry"), [((256, 192), "unbiased"), ((192, 192), "udp"), ((320, 192), "reference")]
)
def test_the_teachers_maps_land_on_the_students_grid_by_joint_name(size, geometry, ghrcpn):
    student = tiny_pose_model(
        skeleton=["tail", "right_eye", "nose"], input_size=size, geometry=geometry, teacher=ghrcpn
    )
    box = [10, 0, 370, 500]
    matrix = student.codec.crop_matrix(box)
    maps, _ = student.lesson._ask_teacher(student.to_input(warp(read_image(PHOTO), matrix, size)[None]))
    taught = transform_points(student.codec.decode(maps)[0][0].numpy(), invert(matrix))
    assert abs(taught[1:] - ghrcpn.predict(PHOTO, boxes=[box]).keypoints[0, [2, 0]].numpy()).max() < 4


def test_a_student_learns_from_unlabelled_photos_and_stands_alone(figures, tmp_path, trainer, ghrcpn):
    (tmp_path / "more").mkdir()
    shutil.copy(PHOTO, "more")
    shutil.copy(figures / "val/val_0.png", "more")
    data = PoseDataModule(figures, unlabelled="more", batch_size=3)
    before = {key: tensor.clone() for key, tensor in ghrcpn.state_dict().items()}
    student, fitter = tiny_pose_model(teacher=ghrcpn, detector="yolov5t_swin"), trainer()
    projection = student.lesson.projection.weight.clone()
    with pytest.warns(UserWarning, match="Left out 1 unlabelled"):
        fitter.fit(student, datamodule=data)
    crops = fitter.train_dataloader.dataset
    assert len(crops) == 9
    assert any((crop.image != crop.clean).any() for crop in map(crops.__getitem__, [8] * 5))
    assert not torch.equal(student.lesson.projection.weight, projection)
    torch.testing.assert_close(ghrcpn.state_dict(), before)

    fitter.save_checkpoint("student.ckpt")
    alone = poseseg.load("student.ckpt")
    assert alone.lesson is None
    torch.testing.assert_close(alone.predict(PHOTO).tensors(), student.predict(PHOTO).tensors())
    with pytest.raises(ValueError, match="teacher="):
        trainer().fit(alone, datamodule=PoseDataModule(figures), ckpt_path="student.ckpt")
    with pytest.raises(DataError, match="teacher="):
        trainer().fit(alone, datamodule=data)


def test_without_any_label_the_student_comes_to_agree_with_its_teacher(ghrcpn):
    student = tiny_pose_model(teacher=ghrcpn, input_size=(128, 96))
    crop = torch.from_numpy(warp(read_image(PHOTO), student.codec.crop_matrix([10, 0, 370, 500]), (128, 96)))[None]
    nothing, optimizer = torch.zeros(1, 17, dtype=torch.bool), torch.optim.Adam(student.parameters(), 5e-3)
    for _ in range(100):
        optimizer.zero_grad()
        student.loss((crop, torch.zeros(1, 17, 2), nothing, nothing, crop)).backward()
        optimizer.step()
    ours, theirs = (model.predict(PHOTO, boxes=[[10, 0, 370, 500]]).keypoints[0, :7] for model in (student, ghrcpn))
    assert (ours - theirs).norm(dim=1).median() < 15
