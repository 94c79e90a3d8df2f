"""A model and a tracker together: frames go in, and people with identities and steady joints come out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from poseseg.codecs.motion import JOINT_THRESHOLD
from poseseg.ops import clip_boxes, enclosing_boxes
from poseseg.ops.oks import LOOSE_BOX_IOU, distinct_poses
from poseseg.structures import Instances
from poseseg.tracking.smoothing import JointFilter
from poseseg.tracking.tracker import Tracker

_DOUBTFUL_SCORE = 0.1
_CARRIED_SCORE = 0.2
_CLEAR_POSE = 0.4  # the mean score of the better half of the joints
_SURE_POSE = 0.55  # below this, the next frame is worth a detection
_LONGEST_CARRY = 0.5  # seconds for which the box round an old pose is worth a look
_UNDETECTED = 60.0  # seconds after which a pose that no detector confirms is taken for furniture


@dataclass
class _Memory:
    """Of one track. Until the next detection it keeps its `score` and its `margins`, so that neither flickers.

    Attributes:
        detected: When the detector last confirmed it.
        margins: (4,) what turns the box round its pose into the detector's box.
    """

    joints: JointFilter | None = None
    detected: float = 0.0
    score: float = 0.0
    margins: torch.Tensor | float = 0.0


class Follower:
    """One for each video. Works with any image model of the zoo.

    A top-down model also looks where each person was last, so it holds on to those whom the detector loses, as it does
    people who lie; and the detector need not see every frame.

    Args:
        detector: For a top-down model, in place of its own.
        detect_every: Seconds between a top-down model's detections, while every pose is sure.
        score_threshold: The least score of a box that starts a track.
        smooth: Steady the joints over time.
        options: For the model's `predict_batch`.
    """

    def __init__(
        self,
        model: Any,
        detector: Any = None,
        detect_every: float = 0.0,
        score_threshold: float | None = None,
        smooth: bool = True,
        **options: Any,
    ) -> None:
        self.model, self.detect_every, self.smooth, self.options = model, detect_every, smooth, options
        is_top_down, is_posed = hasattr(model, "input_size"), getattr(model, "skeleton", None) is not None
        if detector is not None and not is_top_down:
            raise ValueError(f"{type(model).__name__} finds people itself, and takes no detector.")
        self.detector = (detector or model.detector) if is_top_down else None
        if score_threshold is None:
            score_threshold = max(0.4, (self.detector or model).person_threshold) if is_posed else 0
        elif not is_posed:
            self.options["score_threshold"] = score_threshold
        self.tracker, self.doubtful = Tracker(score_threshold), min(_DOUBTFUL_SCORE, score_threshold)
        if is_posed and not is_top_down:
            self.options["score_threshold"] = self.doubtful
        self._memories: dict[int, _Memory] = {}
        self._detection_due = -np.inf

    def step(self, image: np.ndarray, time: float) -> Instances:
        """The people in a uint8 RGB frame (H, W, 3), with `track_ids`. `time` is in seconds, and must rise."""
        self.tracker.forget(time)
        self._memories = {key: memory for key, memory in self._memories.items() if key in self.tracker.tracks}
        if self.detector is None:
            people = self.tracker.update(self.model.predict_batch([image], **self.options)[0], time, image)
        else:
            people = self._follow_poses(image, time)
        return self._steadied(people, time) if self.smooth and people.keypoints is not None and len(people) else people

    def _follow_poses(self, image: np.ndarray, time: float) -> Instances:
        found, covered = Instances(boxes=torch.zeros(0, 4), scores=torch.zeros(0)), set()
        if detects := time + 1e-3 >= self._detection_due:
            self._detection_due = time + self.detect_every
            (found,) = self.detector.predict_batch([image], score_threshold=self.doubtful, iou_threshold=LOOSE_BOX_IOU)  # type: ignore[union-attr]
            found = found.people()
            matches = self.tracker.match(found, time)
            found = found[[i for i in range(len(found)) if i in matches or found.scores[i] >= self.tracker.start_score]]
            covered = set(matches.values())
        tracks = self.tracker.tracks
        carried = [
            key
            for key, memory in self._memories.items()
            if key not in covered
            and time - tracks[key].time <= _LONGEST_CARRY
            and time - memory.detected <= _UNDETECTED
        ]
        expected = torch.tensor(np.reshape([tracks[key].expected(time) for key in carried], (-1, 4))).float()
        (people,) = self.model.predict_batch([image], boxes=[torch.cat([found.boxes, expected])], **self.options)
        people.scores[: len(found)] = found.scores
        people.scores[len(found) :] = min(_CARRIED_SCORE, 0.99 * self.tracker.start_score)
        around, clarity = _boxes_around(people, image.shape), _clarity(people)
        for row, key in enumerate(carried, len(found)):
            box = clip_boxes(around[row] + (0 if detects else self._memories[key].margins), image.shape)
            people.boxes[row] = box if (box[2:] > box[:2]).all() else around[row]
        if (clarity < _SURE_POSE).any():
            self._detection_due = time
        if (lost := clarity < _CLEAR_POSE)[len(found) :].any():
            people = people[~lost | (torch.arange(len(people)) < len(found))]
        people = self.tracker.update(distinct_poses(people, 0.5), time, image)
        if detects:
            self._remember(people, covered, time, image.shape)
            return people
        scores = [self._memories.setdefault(key, _Memory(detected=time)).score for key in people.identities()]
        return people.with_fields(scores=torch.tensor(scores, dtype=torch.float32))

    def _remember(self, people: Instances, covered: set[int], time: float, shape: tuple[int, ...]) -> None:
        rows = zip(
            people.identities(), people.scores.tolist(), people.boxes - _boxes_around(people, shape), strict=True
        )
        for identity, score, margins in rows:
            memory = self._memories.setdefault(identity, _Memory(detected=time))
            memory.detected = time if identity in covered else memory.detected
            memory.score, memory.margins = score, margins

    def _steadied(self, people: Instances, time: float) -> Instances:
        sizes, steady = (people.boxes[:, 2:] - people.boxes[:, :2]).amax(1).tolist(), []
        for identity, joints, size in zip(people.identities(), people.pose()[0].numpy(), sizes, strict=True):
            memory = self._memories.setdefault(identity, _Memory())
            memory.joints = memory.joints or JointFilter(joints, time)
            steady.append(memory.joints.update(joints, time, size))
        return people.with_fields(keypoints=torch.from_numpy(np.stack(steady)).float())


def _clarity(people: Instances) -> torch.Tensor:
    scores = people.pose()[1]
    return scores.topk((scores.shape[1] + 1) // 2).values.mean(1)


def _boxes_around(people: Instances, shape: tuple[int, ...]) -> torch.Tensor:
    """Round the sure joints, with room for the top of the head and for the flesh."""
    joints, scores = people.pose()
    boxes = torch.from_numpy(enclosing_boxes(joints.numpy(), scores.numpy() >= JOINT_THRESHOLD)).float()
    room = 0.09 * (boxes[:, 2:] - boxes[:, :2]).amax(1, keepdim=True) + 2
    return clip_boxes(boxes + room * torch.tensor([-1, -1, 1, 1]), shape)


def require_pose_model(model: Any) -> None:
    if getattr(model, "skeleton", None) is None or not hasattr(model, "predict_batch"):
        raise ValueError(f"pose_model must find joints, which a {type(model).__name__} does not.")
