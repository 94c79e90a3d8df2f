"""Identities for boxes, by where each is expected and by its colours."""

from dataclasses import dataclass, field
from itertools import count

import cv2
import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torchvision.ops import box_iou

from poseseg.structures import Instances

_LONGEST_COAST = 0.7  # seconds for which an unseen track keeps its velocity
_UNLIKE = 0.45


@dataclass
class Track:
    """`velocity` is that of the box's centre, in pixels a second."""

    identity: int
    label: int
    box: np.ndarray
    time: float
    colours: np.ndarray | None
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))
    sightings: int = 1

    def expected(self, time: float) -> np.ndarray:
        return self.box + np.tile(self.velocity, 2) * min(time - self.time, _LONGEST_COAST)

    def move(self, box: np.ndarray, time: float, colours: np.ndarray | None) -> None:
        step = max(time - self.time, 1e-3)
        memory = np.exp(-step / 0.3) * (self.sightings > 1)
        self.velocity = memory * self.velocity + (1 - memory) * (box - self.box).reshape(2, 2).mean(0) / max(step, 0.03)
        if colours is not None:
            self.colours = colours if self.colours is None else self.colours + min(1, step) * (colours - self.colours)
        self.box, self.time, self.sightings = box, time, self.sightings + 1


class Tracker:
    """One for each camera. As in ByteTrack (Zhang et al. 2022), a doubtful box may continue a track but not start one.

    Args:
        start_score: The least score of a box that starts a track.
        patience: Seconds after which a track that has not been seen ends.

    >>> tracker, boxes = Tracker(), torch.tensor([[0.0, 0, 10, 30], [50, 0, 60, 30]])
    >>> people = Instances(boxes=boxes, scores=torch.ones(2))
    >>> tracker.update(people, 0).identities(), tracker.update(people[[1, 0]], 0.1).identities()
    ([1, 2], [2, 1])
    """

    def __init__(self, start_score: float = 0.4, patience: float = 2.0) -> None:
        self.start_score, self.patience = start_score, patience
        self.tracks: dict[int, Track] = {}
        self._identities = count(1)

    def forget(self, time: float) -> None:
        """End the tracks that are overdue."""
        self.tracks = {key: track for key, track in self.tracks.items() if time - track.time <= self.patience}

    def update(self, found: Instances, time: float, image: np.ndarray | None = None) -> Instances:
        """Those of `found` that belong to a track, in their order, with `track_ids`. `time` is in seconds."""
        self.forget(time)
        boxes, labels = found.boxes.numpy().astype(float), found.class_indices().tolist()
        colours = [None if image is None else _colours(image, box) for box in boxes]
        identities = self.match(found, time, colours)
        crowded = (box_iou(found.boxes, found.boxes).fill_diagonal_(0) > 0.2).any(1)
        for row, box in enumerate(boxes):
            if row in identities:
                self.tracks[identities[row]].move(box, time, None if crowded[row] else colours[row])
            elif found.scores[row] >= self.start_score:
                identities[row] = identity = next(self._identities)
                self.tracks[identity] = Track(identity, labels[row], box, time, colours[row])
        rows = sorted(identities)
        return found[rows].with_fields(track_ids=torch.tensor([identities[row] for row in rows], dtype=torch.long))

    def match(self, found: Instances, time: float, colours: list[np.ndarray | None] | None = None) -> dict[int, int]:
        """The identity that each row would continue. Changes nothing."""
        tracks = list(self.tracks.values())
        if not (tracks and len(found)):
            return {}
        expected = torch.from_numpy(np.stack([track.expected(time) for track in tracks])).float()
        overlap = box_iou(found.boxes, expected).nan_to_num().numpy()
        ours, theirs = found.boxes.numpy()[:, None], expected.numpy()
        size = np.maximum(*((b[..., 2:] - b[..., :2]).max(-1) for b in (ours, theirs))).clip(1)
        distance = np.linalg.norm((ours - theirs)[..., :2] + (ours - theirs)[..., 2:], axis=2) / 2 / size
        likeness = np.array([[_likeness(c, track.colours) for track in tracks] for c in colours or [None] * len(found)])
        unseen = np.array([time - track.time for track in tracks])
        sure = (found.scores >= self.start_score).numpy()[:, None]
        # Someone who fell while they were not seen overlaps their old box little, but is still near it.
        near = sure & (distance < np.minimum(0.5 + unseen, 1)) & (likeness > _UNLIKE)
        same_class = found.class_indices().numpy()[:, None] == [track.label for track in tracks]
        worth = (1 + overlap + 1.5 * likeness - distance + 0.3 * sure - 0.15 * unseen).clip(0.01)
        worth *= same_class & (near | (overlap > 0.3))
        pairs = zip(*linear_sum_assignment(worth, maximize=True), strict=True)
        return {int(row): tracks[column].identity for row, column in pairs if worth[row, column] > 0}


def _colours(image: np.ndarray, box: np.ndarray) -> np.ndarray | None:
    """A coarse histogram of the middle of a box, which turns with a person who lies down."""
    sides = box[2:] - box[:2]
    x1, y1, x2, y2 = (box + 0.18 * np.concatenate([sides, -sides])).round().clip(0).astype(int)
    step = 1 + int(sides.max()) // 64
    if not (pixels := image[y1:y2:step, x1:x2:step]).size:
        return None
    counts = cv2.calcHist([np.ascontiguousarray(pixels)], [0, 1, 2], None, [6] * 3, [0, 256] * 3).ravel()
    return counts / counts.sum()


def _likeness(first: np.ndarray | None, second: np.ndarray | None) -> float:
    return 0.7 if first is None or second is None else float(np.sqrt(first * second).sum())
