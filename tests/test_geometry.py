import albumentations as A
import numpy as np
import pytest
import torch
from torch import nn

from poseseg import Skeleton
from poseseg.codecs import CODECS
from poseseg.data import PoseAugmentation
from poseseg.data.albumentation import PointTransform
from poseseg.data.augmentation import Crop
from poseseg.networks.heatmap_heads import PoseMaps
from poseseg.ops import crop_matrix, invert, letterbox, transform_points, warp
from tests.figures import tiny_pose_model


def spot(size, centre, sigma):
    y, x = np.indices(size)
    return (255 * np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / (2 * sigma**2))).round().astype(np.uint8)


def centroid(image):
    y, x = np.indices(image.shape)
    return np.array([(x * image).sum(), (y * image).sum()]) / image.sum()


class BrightnessAsHeat(nn.Module):
    def forward(self, crops):
        return PoseMaps(nn.functional.avg_pool2d(crops[:, :1], 4), None, [], [])


@pytest.mark.parametrize("flip_test", [False, True])
def test_a_joint_survives_crop_heat_map_and_decoding_without_bias(flip_test):
    arguments = {"input_size": (256, 192), "mean": [0] * 3, "std": [1] * 3, "visibility": False}
    model = tiny_pose_model(skeleton=Skeleton(["dot"], flip=[0]), **arguments)
    model.network = BrightnessAsHeat()
    generator, errors = np.random.default_rng(0), []
    image = spot((200, 240), (100.3, 57.8), 5)
    for _ in range(20):
        box = np.array([60, 20, 150, 140]) + generator.uniform(-15, 15, 4)
        errors.append(model.predict(image, boxes=[box], flip_test=flip_test).keypoints[0, 0].numpy() - (100.3, 57.8))
    assert np.abs(errors).max() < 0.5
    assert np.abs(np.mean(errors, 0)).max() < 0.1


@pytest.mark.parametrize(("geometry", "tolerance"), [("unbiased", 0.05), ("udp", 0.05), ("reference", 2.01)])
def test_codecs_round_trip(geometry, tolerance):
    codec, joints = CODECS[geometry]((128, 96)), 20 + 56 * torch.rand(30, 3, 2)
    assert (codec.decode(codec.encode(joints, torch.ones(30, 3))[0])[0] - joints).abs().max() < tolerance


def test_no_joint_is_pulled_to_the_origin_or_the_border():
    codec, joints = CODECS["unbiased"]((128, 96)), np.array([[0.0, 0], [30, 200], [30, 107]])  # in an image 100 high
    matrix = codec.crop_matrix(np.array([10, 0, 60, 100]))
    heatmaps, weights = codec.encode(torch.tensor(transform_points(joints, matrix))[None], torch.tensor([[0, 1, 1]]))
    assert weights.tolist() == [[0, 0, 1]]
    assert not heatmaps[0, :2].any()
    assert transform_points(codec.decode(heatmaps)[0][0, 2].numpy(), invert(matrix)) == pytest.approx([30, 107], abs=1)


def test_warps_move_pixels_as_they_move_points():
    generator, image = np.random.default_rng(0), spot((900, 800), (400.2, 380.7), 14)
    for _ in range(20):
        box = np.array([400, 380, 400, 380]) + np.array([-1, -1, 1, 1]) * generator.uniform(80, 350, 4)
        matrix = crop_matrix(box, (96, 64), degrees=generator.uniform(-180, 180))
        found = transform_points(centroid(warp(image, matrix, (96, 64))), invert(matrix))
        assert np.abs(found - (400.2, 380.7)).max() < 0.6


@pytest.mark.parametrize("size", [(333, 500), (1080, 1921), (90, 40)])
def test_letterbox_scales_describe_the_pixels(size):
    centre = np.array(size[::-1]) * 0.6
    fitted, scales = letterbox(spot(size, centre, min(size) / 20)[..., None].repeat(3, 2), 256, 1)
    assert np.abs((centroid(fitted[..., 0]) + 0.5) - (centre + 0.5) * scales).max() < 0.1


def test_an_occluder_hides_a_wrist_but_keeps_it_supervised():
    skeleton, image = Skeleton(["left_wrist", "right_wrist"]), np.zeros((50, 50, 3), np.uint8)
    person = Crop(image, np.array([[10.0, 20], [40, 30]]), np.ones(2, bool), np.ones(2, bool), image)
    occlusion = PoseAugmentation(0, 0, 0, 0, 0, 0, 0, occlusion_probability=1)
    box = np.array([4.5, 4.5, 44.5, 44.5])
    crops = [occlusion.apply(person, box, skeleton, (50, 50), None, np.random.default_rng(seed)) for seed in range(20)]
    assert all(np.array_equal(crop.joints, person.joints) and crop.labelled.all() for crop in crops)
    assert sum(not crop.visible.all() for crop in crops) > 10


def test_a_users_own_flip_swaps_left_and_right():
    skeleton, image = Skeleton(["left_eye", "right_eye"]), np.zeros((50, 50, 3), np.uint8)
    person = Crop(image, np.array([[10.0, 20], [70, 30]]), np.ones(2, bool), np.array([True, False]), image)
    flip, box = PointTransform(A.Compose([A.HorizontalFlip(p=1)])), np.array([4.5, 4.5, 44.5, 44.5])
    crop = PoseAugmentation(0, 0, 0, 0, 0, 0, 0, 0).apply(
        person, box, skeleton, (50, 50), flip, np.random.default_rng(0)
    )
    assert crop.joints.tolist() == [[-21, 30], [39, 20]]
    assert crop.visible.tolist() == [False, True]
