"""The default weights on real photos."""

import pytest

import poseseg
from poseseg.data import coco_results, read_annotations
from poseseg.data.datasets import posed
from poseseg.metrics import KeypointAP, MaskScores
from tests.test_metrics import reference_ap


@pytest.mark.parametrize(
    ("name", "true_boxes", "least"), [("ghrcpn_s", True, 0.575), ("ghrcpn_s", False, 0.53), ("yolopose_s", False, 0.27)]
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


def test_hands_of_a_video_that_was_not_trained_on(shared):
    samples = poseseg.HandDataModule(shared / "data/egohands").val_set[::4]
    found = poseseg.load("saccade_s").predict([sample.image_path for sample in samples])
    assert MaskScores()(found, [sample.instances for sample in samples])["mIoU"] >= 0.78


def test_a_real_fall_alarms_once_and_the_store_keeps_three_ids(shared):
    monitor, videos = poseseg.BehaviorMonitor(), shared / "data/video"
    (alarm,) = (alarm for result in monitor.run(videos / "falls/s4_fall_01.mp4") for alarm in result.alarms)
    assert (alarm.action, 1.8 <= alarm.time <= 3.8) == ("falling", True)
    results = list(monitor.run(videos / "store-aisle-detection.mp4"))
    assert {identity for result in results for identity in result.instances.identities()} == {1, 2, 3}
