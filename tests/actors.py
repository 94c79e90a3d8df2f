"""A pose model that reads the time off each frame, and answers from a script."""

import numpy as np
import torch

from poseseg import Instances
from poseseg.ops import enclosing_boxes
from poseseg.structures import COCO
from poseseg.tasks.prediction import Predictor

_BITS = 24


class Actors(Predictor):
    """`script` maps a time to the joints (17, 2) of each person in sight. The order of the answers changes."""

    skeleton, presets = COCO, dict.fromkeys(["scripted"])

    def __init__(self, script):
        super().__init__()
        self.script, self.calls, self.network = script, 0, torch.nn.Identity()

    @staticmethod
    def image(time):
        """Milliseconds as black and white bars, which survive compression."""
        bits = (round(1000 * time) >> np.arange(_BITS)) & 1
        return np.ascontiguousarray(
            np.broadcast_to((255 * bits.repeat(8)).astype(np.uint8)[:, None], (16, 8 * _BITS, 3))
        )

    def predict_batch(self, images, score_threshold=0.0):
        (image,), self.calls = images, self.calls + 1
        time = ((image[8, 4::8, 0] > 127) @ (1 << np.arange(_BITS))) / 1000
        joints = np.random.default_rng(self.calls).permutation(np.reshape(self.script(time), (-1, 17, 2)))
        boxes = torch.from_numpy(enclosing_boxes(joints, np.ones(joints.shape[:2], bool), 0.1)).float()
        joints, scores = torch.from_numpy(joints).float(), torch.full(joints.shape[:2], 0.9)
        return [Instances(boxes=boxes, scores=scores[:, 0], keypoints=joints, keypoint_scores=scores, skeleton=COCO)]

    def frames(self, seconds, rate=30):
        return ((time, self.image(time)) for time in np.arange(round(seconds * rate)) / rate)
