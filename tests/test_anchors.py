import albumentations as A
import numpy as np
import pytest
import torch
from torchvision.ops import complete_box_iou

from poseseg import Skeleton, YOLOPose
from poseseg.blocks import RepConv, fold
from poseseg.codecs import joint_maps
from poseseg.codecs.anchors import AnchorCodec, Targets
from poseseg.data import MosaicAugmentation, read_annotations
from poseseg.data.albumentation import PointTransform
from poseseg.data.detection import Mosaics
from poseseg.losses import LossWeights, anchor_loss, complete_iou
from tests.figures import colour_of, write_coco
from tests.test_blocks import used


def targets_of(boxes, joints=17):
    boxes = torch.tensor(boxes, dtype=torch.float32).reshape(-1, 4)
    points = boxes[:, None, :2] + torch.rand(len(boxes), joints, 2) * (boxes[:, None, 2:] - boxes[:, None, :2])
    zeros = torch.zeros(len(boxes), dtype=torch.long)
    return Targets(zeros, zeros, boxes, points, torch.ones(len(boxes), joints, dtype=torch.bool))


def test_ciou_equals_torchvision_and_survives_half_precision():
    first, second = (
        torch.cat([low := 300 * torch.rand(50, 2), low + 20 + 400 * torch.rand(50, 2)], 1) for _ in range(2)
    )
    torch.testing.assert_close(complete_iou(first, second), complete_box_iou(first, second).diag())
    same = torch.tensor([[0, 0, 400, 400]]).half()
    assert complete_iou(same, same) == pytest.approx(1)


def test_a_box_is_assigned_to_its_cell_and_the_two_nearest():
    _, anchors, cells = AnchorCodec(3).assign(torch.tensor([[0.0, 0, 36, 60]]), 0, (10, 10))
    assert set(anchors.tolist()) == {1, 2}  # 10x13 is over four times too short
    assert set(map(tuple, cells.tolist())) == {(2, 3), (1, 3), (2, 4)}
    assert AnchorCodec(3).assign(torch.tensor([[-8.0, -8, 10, 10]]), 0, (10, 10)).cells.unique(dim=0).tolist() == [
        [0, 0]
    ]


def test_descending_the_loss_makes_the_outputs_decode_to_the_labels():
    model, truth = YOLOPose("small", joint_maps=False), targets_of([[10, 12, 50, 90], [60, 20, 120, 70]])
    outputs = model.network(torch.rand(1, 3, 96, 128))
    raw = [tensor.detach().clone().requires_grad_() for tensor in outputs.boxes + outputs.joints]
    outputs, optimizer = outputs._replace(boxes=raw[:3], joints=raw[3:]), torch.optim.Adam(raw, 0.2, (0.8, 0.9), 1e-12)
    for step in range(120):
        optimizer.param_groups[0]["lr"] = 0.3 * (1 - step / 120)
        optimizer.zero_grad()
        anchor_loss(outputs, truth, model.codec, LossWeights(joint_distance=0.1), model.skeleton.sigmas).backward()
        optimizer.step()
    model.network.forward, model.image_size = lambda images: outputs, 128
    found = model.predict(np.zeros((192, 256, 3), np.uint8))
    found = found[found.boxes[:, 0].argsort()]
    torch.testing.assert_close(found.boxes, 2 * truth.boxes, atol=2, rtol=0)
    torch.testing.assert_close(found.keypoints, 2 * truth.joints - 0.5, atol=1, rtol=0)


@pytest.mark.parametrize("boxes", [[], [[0, 0, 400, 400]] * 2])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_the_loss_stays_finite_in_half_precision(boxes, dtype):
    model = YOLOPose("small", class_names=["a", "b"])
    with torch.autocast("cpu", dtype):
        loss = model.loss((torch.randint(255, (2, 64, 416, 3), dtype=torch.uint8), targets_of(boxes)))
    loss.backward()
    assert loss.isfinite()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_a_box_without_joints_trains_the_box_only():
    model, truth = YOLOPose("small"), targets_of([[10, 12, 50, 60]])
    model.loss((torch.randint(255, (2, 64, 64, 3)), truth._replace(labelled=~truth.labelled))).backward()
    assert not any(parameter.grad.any() for parameter in model.network.head.joints.parameters())
    assert model.network.head.boxes[0].weight.grad.any()


def test_votes_bring_a_rough_joint_to_its_own_person():
    truth = targets_of([[0, 0, 100, 200], [130, 0, 230, 200]], joints=3)
    truth.joints.clamp_(16, 184)
    (_, kinds, y, x), offsets, closeness = joint_maps.encode(truth, (25, 30))
    maps = torch.full((3, 3, 25, 30), -9.0)
    maps[kinds, :2, y, x], maps[kinds, 2, y, x] = offsets, closeness.logit(1e-4)
    joints, support = joint_maps.refine(maps, truth.joints + 7, truth.boxes)
    assert (joints - truth.joints).abs().max() < 0.2
    assert support.min() > 0.4


def test_folding_changes_no_output():
    model, x = used(YOLOPose()), torch.rand(1, 3, 128, 64)
    for norm in model.modules():  # keeps the activations in range over this depth
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.bias.data -= 1
    folded = fold(model)
    assert sum(isinstance(module, RepConv) for module in model.modules()) == 7
    assert not any(isinstance(module, RepConv) for module in folded.modules())
    torch.testing.assert_close(folded(x), model(x), atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("transform", [None, A.Compose([A.HorizontalFlip(p=0.5), A.RandomRotate90(p=0.5)])])
def test_mosaic_labels_stay_on_their_pixels_and_sides(transform, tmp_path):
    samples = read_annotations(write_coco(tmp_path / "set", ["left_eye", "right_eye", "nose"], (6,)))
    turns = MosaicAugmentation(
        160, 0.7, 0.5, (0.8, 1.5), 0, (0, 0, 0), upside_down_probability=0.5, sideways_probability=0.5
    )
    skeleton = Skeleton(["nose", "left_eye", "right_eye"])
    mosaics = Mosaics(samples, ["person"], skeleton, 200, 32, turns, transform and PointTransform(transform), 1e6)
    palette, seen = np.array([colour_of(joint) for joint in (2, 0, 1)]), []
    for index in range(60):
        scene = mosaics[index % 6]
        assert ((scene.boxes >= 0) & (scene.boxes <= 160)).all()
        for joints in scene.joints[scene.labelled.all(1)]:
            x, y = joints.astype(int).clip(0, 159).T
            colours = np.abs(scene.image[y, x][:, None].astype(int) - palette).sum(2)
            if len(set(colours.argmin(1))) == 3:  # no dot covers another
                assert colours.min(1).max() < 90
                seen.append(tuple(colours.argmin(1)))
    assert set(seen) == {(0, 1, 2), (0, 2, 1)}


def test_a_mirrored_mosaic_swaps_the_sides(tmp_path):
    samples = read_annotations(write_coco(tmp_path / "set", ["left_eye", "right_eye"], (1,)))
    plain = {"canvas": 128, "mosaic_probability": 0, "scale": (1, 1), "hsv": (0, 0, 0)}
    for flips, expected in (((0, 0), 0), ((1, 0), 1), ((0, 1), 1), ((1, 1), 0)):
        mosaic = MosaicAugmentation(**plain, flip_probability=flips[0], upside_down_probability=flips[1])
        scene = Mosaics(samples, ["person"], samples.skeleton, 128, 32, mosaic, None, 0)[0]
        x, y = scene.joints[0, 0].astype(int)
        assert np.abs(scene.image[y, x] - np.array(colour_of(expected))).max() < 5


def test_mixup_keeps_both_sets_of_labels(figures):
    samples, mosaic = read_annotations(figures), MosaicAugmentation(128, 0, scale=(1, 1), mixup_probability=1)
    assert len(Mosaics(samples, ["person"], None, 128, 32, mosaic, None, 0)[0].boxes) == 2


def test_some_batches_are_full_size_with_as_many_pixels(figures):
    mosaics = Mosaics(read_annotations(figures), ["person"], None, 128, 32, MosaicAugmentation(64), None, 0)
    batches = [mosaics.__getitems__(list(range(8))) for _ in range(20)]
    assert {(len(batch), *batch[0].image.shape[:2]) for batch in batches} == {(8, 64, 64), (2, 128, 128)}
