"""Average precision by pycocotools, from plain records."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch import Tensor

Record = dict[str, Any]


def evaluate(
    truths: list[Record], predictions: list[Record], max_detections: int, sigmas: Sequence[float] | None = None
) -> COCOeval:
    """Match and accumulate COCO records: keypoints if there are sigmas, otherwise boxes."""
    both = truths + predictions
    shared = {
        "images": [{"id": image} for image in {record["image_id"] for record in both}],
        "categories": [{"id": category} for category in {record["category_id"] for record in both}],
    }
    with contextlib.redirect_stdout(io.StringIO()):
        truth_index, prediction_index = COCO(), COCO()
        for index, records in ((truth_index, truths), (prediction_index, predictions)):
            # pycocotools reads the id 0 as "not matched".
            index.dataset = shared | {"annotations": [record | {"id": i} for i, record in enumerate(records, 1)]}
            index.createIndex()
        scorer = COCOeval(truth_index, prediction_index, "bbox" if sigmas is None else "keypoints")
        scorer.params.maxDets = [max_detections]
        if sigmas is not None:
            scorer.params.kpt_oks_sigmas = np.array(sigmas)
        scorer.evaluate()
        scorer.accumulate()
    return scorer


def mean_of(values: np.ndarray) -> Tensor:
    """The mean of pycocotools' values, whose -1 means "nothing to score". NaN if that is all there is."""
    return torch.from_numpy(values[values > -1]).mean()


def summary(scorer: COCOeval) -> dict[str, Tensor]:
    precision = scorer.eval["precision"]  # (threshold, recall, class, size band, detection limit)
    band = scorer.params.areaRngLbl.index
    return {
        "AP": mean_of(precision[:, :, :, 0]),
        "AP50": mean_of(precision[0, :, :, 0]),
        "AP75": mean_of(precision[5, :, :, 0]),
        "APM": mean_of(precision[:, :, :, band("medium")]),
        "APL": mean_of(precision[:, :, :, band("large")]),
        "AR": mean_of(scorer.eval["recall"][:, :, 0]),
    }
