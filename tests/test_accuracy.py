"""The default weights on real photos."""

import pytest

import poseseg
from poseseg.data import coco_results, read_annotations
from poseseg.data.datasets import posed
from poseseg.metrics import KeypointAP
from tests.test_metrics import reference_ap


@pytest.mark.parametrize(
    ("name", "true_boxes", "least"), [("ghrcpn_s", True, 0.575), ("ghrcpn_s", False, 0.53), ("yolopose_s", False, 0.3)]
)
def test_keypoint_ap_on_coco_and_by_pycocotools(name, true_boxes, least, shared):
    file = shared / "data/coco/annotations/person_keypoints_val2017.json"
    samples = read_annotations(file)
    truths = [sample.instances for sample in samples]
    options = {"boxes": [truth.boxes[posed(truth)] for truth in truths]} if true_boxes else {"score_threshold": 0.05}
    found = poseseg.load(name).predict([sample.image_path for sample in samples], **options)
    ours = float(KeypointAP()(found, truths)["AP"])
    assert ours >= least
    assert ours == pytest.approx(reference_ap(file, coco_results(samples, found))[0], abs=1e-6)
