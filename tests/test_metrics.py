import numpy as np
import pytest
import torch
from pycocotools.coco import COCO as Index
from pycocotools.cocoeval import COCOeval
from torchmetrics.detection import MeanAveragePrecision

from poseseg import Instances
from poseseg.data import coco_results, read_annotations, write_annotations
from poseseg.metrics import PCK, BoxScores, JointError, KeypointAP, OcclusionAP, PCKh
from poseseg.structures import MPII
from tests.figures import random_people


def scored(metric, predictions, targets, ids=None):
    metric.update(predictions, targets, ids)
    return {name: float(value) for name, value in metric.compute().items()}


def reference_ap(file, results):
    truth = Index(file)
    scorer = COCOeval(truth, truth.loadRes(results), "keypoints")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    return scorer.stats


def test_keypoint_ap_equals_pycocotools(figures, tmp_path):
    write_annotations(read_annotations(figures), tmp_path / "complete", "coco")
    file = tmp_path / "complete/annotations/train.json"
    samples = read_annotations(file)
    twice = [sample.instances[[0, 0]] for sample in samples]
    guesses = [
        one.with_fields(keypoints=one.keypoints + 3 * torch.randn(2, 17, 2), scores=torch.rand(2)) for one in twice
    ]
    ours = scored(KeypointAP(), guesses, [sample.instances for sample in samples])
    theirs = reference_ap(file, coco_results(samples, guesses))
    assert 0.05 < ours["AP"] < 0.95
    assert [ours[name] for name in ("AP", "AP50", "AP75", "APM")] == pytest.approx(theirs[:4])


def test_no_predictions_score_zero_and_an_empty_band_is_not_a_number():
    people = random_people(2, side=300)
    scores = scored(KeypointAP(), [people[:0]], [people])
    assert scores["AP"] == scores["APL"] == 0
    assert scores["APM"] != scores["APM"]


def test_thirty_people_need_a_higher_limit():
    people = random_people(30)
    assert scored(KeypointAP(max_detections=300), [people], [people])["AP"] == pytest.approx(1)
    assert scored(KeypointAP(), [people], [people])["AP"] == pytest.approx(67 / 101)


def test_a_crowd_neither_rewards_nor_punishes():
    people = random_people(2)
    truth = people.with_fields(ignore=torch.tensor([True, False]))
    assert scored(KeypointAP(), [people], [truth])["AP"] == scored(KeypointAP(), [people[1]], [truth])["AP"] > 0.999


def test_wrong_hidden_wrists_show_where_they_should():
    truth = random_people(4)
    truth.visibility = torch.ones(4, 17)
    truth.visibility[:2, 9] = 0
    guess = truth.with_fields(keypoints=truth.keypoints + (1 - truth.visibility[..., None]) * torch.tensor([50, 0]))
    errors, hits = scored(JointError(), [guess], [truth]), scored(PCK(reference="box"), [guess], [truth])
    assert (errors["visible"], errors["hidden/left_wrist"]) == pytest.approx((0, 0.5))
    assert (hits["left_wrist"], hits["right_wrist"], hits["mean"]) == pytest.approx((0.5, 1, 66 / 68))
    bins = scored(OcclusionAP(), [guess], [truth])
    assert (bins["0"], bins["10"], bins["people_10"]) == pytest.approx((1, 0.9, 2))


def test_pckh_pools_sides_and_leaves_out_pelvis_and_thorax():
    truth = random_people(1, MPII).with_fields(head_sizes=torch.tensor([20.0]))
    guess = truth.with_fields(keypoints=truth.keypoints.clone())
    guess.keypoints[0, MPII.find(["left_wrist", "pelvis"]), 0] += 10.1
    guess.keypoints[0, MPII.find(["left_knee"]), 0] += 9.9
    scores = scored(PCKh(), [guess], [truth])
    assert [scores[name] for name in ("wrist", "knee", "mean", "mean@0.1")] == pytest.approx([0.5, 1, 13 / 14, 12 / 14])


def test_an_image_that_comes_twice_counts_once():
    people = random_people(1)
    assert scored(KeypointAP(), [people, people[:0], people[:0]], [people] * 3, [0, 1, 1])["AR"] == pytest.approx(0.5)


def test_box_scores_equal_torchmetrics_and_match_classes_by_name():
    targets, guesses = [], []
    for seed in range(6):
        boxes, labels = random_people(4, seed=seed).boxes, torch.randint(2, (4,))
        targets.append(Instances(boxes=boxes, scores=torch.ones(4), labels=labels, class_names=["a", "b"]))
        guesses.append(targets[-1].with_fields(boxes=boxes + 12 * torch.randn(4, 4), scores=torch.rand(4)))
    theirs = MeanAveragePrecision(rec_thresholds=np.linspace(0, 1, 101).tolist())(
        [one.tensors() for one in guesses], [one.tensors() for one in targets]
    )
    renamed = [one.with_fields(labels=2 - one.labels, class_names=["c", "b", "a"]) for one in guesses]
    ours = scored(BoxScores(["a", "b"]), renamed, targets)
    assert (ours["AP"], ours["AP50"]) == pytest.approx((float(theirs["map"]), float(theirs["map_50"])), abs=1e-6)


def test_precision_and_recall_are_taken_at_the_best_f1():
    truth = random_people(5)
    guess = truth[:4].with_fields(scores=torch.tensor([0.9, 0.8, 0.7, 0.1]))
    guess.boxes[3] += 5000
    scores = scored(BoxScores(["person"]), [guess], [truth])
    assert (scores["precision"], scores["recall"]) == pytest.approx((1, 0.6), abs=0.011)
