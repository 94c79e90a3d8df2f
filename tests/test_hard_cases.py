import numpy as np
import pytest
import torch
from PIL import Image

from poseseg.data import Sample
from poseseg.ops.oks import distinct_poses
from tests.benchmarks.hard_conditions import view
from tests.figures import random_people


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_suppression_in_half_precision_agrees_with_float32(dtype):
    """Boxes of 400 x 400, whose area float16 cannot hold: a repeat goes, and another pose in the same box stays."""
    people = random_people(2, side=400)[[0, 0, 1]]
    people.boxes[2], people.keypoints[2, :, 0] = people.boxes[0], people.keypoints[2, :, 0] - 800
    people.scores = torch.tensor([0.75, 0.5, 0.25])
    halved = people.with_fields(**{name: tensor.to(dtype) for name, tensor in people.tensors().items()})
    assert distinct_poses(halved, 0.5).scores.tolist() == distinct_poses(people, 0.5).scores.tolist() == [0.75, 0.25]


@pytest.mark.parametrize(("condition", "size", "height"), [("lying", (200, 120), 100), ("40 px", (1080, 1920), 40)])
def test_the_benchmark_of_lying_and_small_people_moves_labels_with_their_pixels(condition, size, height):
    people, image = random_people(1).with_fields(areas=torch.ones(1)), np.zeros((120, 200, 3), np.uint8)
    people.keypoints[0, 0], image[25:36, 65:76] = torch.tensor([70, 30]), 255
    Image.fromarray(image).save("a.png")
    shown, truth = view(Sample("a.png", people), condition)
    x, y = truth.keypoints[0, 0].round().long()
    assert (shown.shape[:2], shown[y, x, 0]) == (size, 255)
    assert float(truth.boxes[0, 3] - truth.boxes[0, 1]) == pytest.approx(height)
