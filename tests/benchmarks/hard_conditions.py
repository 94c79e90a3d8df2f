"""Keypoint AP on the tallest person of each photo: as they are, lying, and 40 pixels tall in a 1080p frame."""

import argparse

import numpy as np
import torch

import poseseg
from poseseg.data import read_annotations
from poseseg.data.datasets import posed
from poseseg.media import read_image
from poseseg.metrics import KeypointAP
from poseseg.ops import warp


def view(sample, condition):
    """The photo and its labels, in which everyone but the tallest is ignored."""
    image, people = read_image(sample.image_path), sample.instances
    heights = (people.boxes[:, 3] - people.boxes[:, 1]) * posed(people)
    (height, width), scale = image.shape[:2], 40 / float(heights.max())
    matrix, size = {
        "upright": ([[1, 0, 0], [0, 1, 0]], (height, width)),
        "lying": ([[0, 1, 0], [-1, 0, width - 1]], (width, height)),
        "40 px": ([[scale, 0, 800], [0, scale, 400]], (1080, 1920)),
    }[condition]
    linear, shift = torch.tensor(matrix, dtype=torch.float32).split(2, 1)
    corners = (people.boxes.view(-1, 2, 2) @ linear.T + shift.T).sort(1).values
    return warp(image, np.array(matrix, float), size, 114), people.with_fields(
        boxes=corners.flatten(1),
        keypoints=people.keypoints @ linear.T + shift.T,
        areas=people.areas * linear.det().abs(),
        ignore=torch.arange(len(people)) != heights.argmax(),
        outlines=None,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", help="a COCO keypoints file")
    parser.add_argument("--model", default="ghrcpn_s")
    options = parser.parse_args()
    model = poseseg.load(options.model)
    samples = [sample for sample in read_annotations(options.coco) if posed(sample.instances).any()]
    for condition in ("upright", "lying", "40 px"):
        with_boxes, whole = KeypointAP(), KeypointAP()
        for image, truth in (view(sample, condition) for sample in samples):
            whole.update([model.predict(image, score_threshold=0.05)], [truth])
            if hasattr(model, "input_size"):
                with_boxes.update([model.predict(image, boxes=truth.boxes[~truth.ignore])], [truth])
        boxes = f", true boxes {100 * with_boxes.compute()['AP']:.1f}" if with_boxes.update_called else ""
        print(f"{condition}: whole photos {100 * whole.compute()['AP']:.1f}{boxes}", flush=True)


if __name__ == "__main__":
    main()
