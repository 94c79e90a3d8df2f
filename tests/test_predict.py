import json
import pickle

import numpy as np
import pytest
import torch
from PIL import Image

import poseseg
from poseseg.cli.demo import PHOTO
from poseseg.errors import DataError
from poseseg.ops.oks import distinct_poses
from tests.figures import photo, random_people

POSE_WEIGHTS = ["ghrcpn_s", "yolopose_s"]


@pytest.mark.parametrize("name", POSE_WEIGHTS)
def test_a_blank_frame_has_nobody_in_it(name):
    nobody = poseseg.load(name).predict(np.zeros((120, 160, 3), np.uint8))
    assert nobody.keypoints.shape == (0, 17, 2)
    assert nobody.keypoint_scores.shape == (0, 17)
    assert not np.asarray(nobody.plot()).any()
    assert json.loads(nobody.to_json())["instances"] == []


@pytest.mark.parametrize("name", POSE_WEIGHTS)
def test_a_batch_of_sizes_equals_one_at_a_time_in_each_images_own_pixels(name):
    model, wide, tall = poseseg.load(name), Image.new("RGB", (1280, 720)), Image.open(PHOTO).crop((50, 0, 383, 500))
    wide.paste(Image.open(PHOTO), (600, 100))
    for together, image, nose in zip(model.predict([wide, tall]), (wide, tall), ([824, 224], [174, 124]), strict=True):
        torch.testing.assert_close(together.tensors(), model.predict(image).tensors(), atol=0.01, rtol=0)
        assert (together.keypoints[0, 0] - torch.tensor(nose)).norm() < 15


def test_given_boxes_are_all_answered_in_their_order(ghrcpn):
    boxes = [[400, 0, 500, 100], [10, 0, 370, 500], [10, 0, 370, 500]]
    people = ghrcpn.predict(PHOTO, boxes=boxes)
    assert people.boxes.tolist() == boxes
    assert people.scores.tolist() == [1, 1, 1]
    assert people.keypoint_scores[1, 0] > 0.5 > people.keypoint_scores[0, 0]
    assert len(ghrcpn.predict(PHOTO, boxes=[])) == 0
    with pytest.raises(DataError, match="width, height"):
        ghrcpn.predict(PHOTO, boxes=[[200, 200, 50, 50]])


def test_a_doubtful_wrist_keeps_its_place_but_is_not_drawn():
    person, canvas = random_people(1), np.zeros((200, 200, 3), np.uint8)
    person.keypoints[0, 9], person.keypoint_scores[0, 9] = torch.tensor([150, 160]), 0.2
    assert person.to_dict()["instances"][0]["keypoints"][9] == [150, 160]
    assert not np.asarray(person.plot(canvas))[110:, 110:].any()
    assert np.asarray(person.plot(canvas, joint_threshold=0.1))[110:, 110:].any()


def test_a_hidden_joint_is_a_ring():
    person = random_people(1, poseseg.Skeleton(["dot"]), side=600)
    person.keypoints[:] = 300
    filled, ring = (
        np.asarray(person.with_fields(visibility=torch.tensor([[v]])).plot(np.zeros((600, 600), np.uint8)))
        for v in (1, 0)
    )
    assert filled[300, 300].any()
    assert not ring[300, 300].any()
    assert ring[300, 305:315].any()


def test_overlapping_people_both_survive_and_a_repeat_does_not():
    two = random_people(2).with_fields(boxes=torch.tensor([[0.0, 0, 100, 100], [0, 0, 100, 75]]))
    two.keypoints[1] -= torch.tensor([200, 0])
    assert len(distinct_poses(two, 0.5)) == 2
    two.keypoints[1] = two.keypoints[0] + 1
    assert len(distinct_poses(two, 0.5)) == 1


def test_a_corrupt_file_is_named_and_the_rest_are_answered(tmp_path, ghrcpn):
    photo(tmp_path / "a.jpg")
    (tmp_path / "b.jpg").write_bytes(PHOTO.read_bytes()[:3000])
    (tmp_path / "c.jpg").write_bytes(PHOTO.read_bytes())
    with pytest.warns(UserWarning, match=r"b\.jpg"):
        a, b, c = ghrcpn.predict(tmp_path)
    assert (a.error, len(b), len(c), c.image) == (None, 0, 1, None)
    assert "b.jpg" in b.error
    assert c._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(DataError, match=r"b\.jpg"):
        ghrcpn.predict(tmp_path / "b.jpg")


def test_predicting_leaves_a_training_model_as_it_was():
    model = poseseg.GHRCPN("small").train()
    before = {key: tensor.clone() for key, tensor in model.state_dict().items()}
    model.predict(PHOTO, boxes=[[0, 0, 300, 500]])
    assert all(module.training for module in model.modules())
    torch.testing.assert_close(model.state_dict(), before)


def test_instances_slice_pickle_and_check_their_lengths():
    people = random_people(3)
    assert people[1:].keypoints.shape == (2, 17, 2)
    assert torch.equal(pickle.loads(pickle.dumps(people))[-1].boxes, people.boxes[2:])
    with pytest.raises(ValueError, match="scores has 2 rows"):
        people.with_fields(scores=torch.ones(2))


def test_activation_lies_on_the_person():
    from poseseg.tasks.activation import activation_map

    scene = Image.new("RGB", (900, 500), "grey")
    scene.paste(Image.open(PHOTO).resize((300, 300)), (550, 150))
    model = poseseg.load("yolov5t_swin")
    heat = activation_map(model, np.array(scene), "backbone", "person")
    assert heat[150:450, 550:850].sum() > 0.7 * heat.sum() > 0
    assert model.plot_activation(scene, "neck").size == scene.size
    assert all(parameter.grad is None for parameter in model.parameters())
