"""A model and a tracker together: frames go in, and people with identities and steady joints come out."""

from typing import Any

import numpy as np
import torch

from poseseg.codecs.motion import JOINT_THRESHOLD
from poseseg.ops import enclosing_boxes
from poseseg.ops.oks import LOOSE_BOX_IOU, distinct_poses
from poseseg.structures import Instances
from poseseg.tracking.smoothing import JointFilter
from poseseg.tracking.tracker import Tracker

_DOUBTFUL_SCORE = 0.1
_CARRIED_SCORE = 0.2
_CLEAR_POSE = 0.4  # the mean score of the better half of the joints
_LONGEST_CARRY = 0.5  # seconds for which the box round an old pose is worth a look
_UNDETECTED = 60.0  # seconds after which a pose that no detector confirms is taken for furniture


class Follower:
    """One for each video. Works with any image model of the zoo.

    A top-down model also looks where each person was last, so it holds on to those whom the detector loses, as it does
    people who lie; and the detector need not see every frame.

    Args:
        detector: For a top-down model, in place of its own.
        detect_every: Seconds between a top-down model's detections, while everyone is being followed.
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
        self._filters: dict[int, JointFilter] = {}
        self._carried: dict[int, np.ndarray] = {}
        self._detected: dict[int, float] = {}
        self._detection_due = -np.inf

    def step(self, image: np.ndarray, time: float) -> Instances:
        """The people in a uint8 RGB frame (H, W, 3), with `track_ids`. `time` is in seconds, and must rise."""
        self.tracker.forget(time)
        for state in (self._filters, self._carried, self._detected):
            for identity in state.keys() - self.tracker.tracks.keys():
                del state[identity]
        if self.detector is None:
            people = self.tracker.update(self.model.predict_batch([image], **self.options)[0], time, image)
        else:
            people = self._follow_poses(image, time)
        return self._steadied(people, time) if self.smooth and people.keypoints is not None and len(people) else people

    def _follow_poses(self, image: np.ndarray, time: float) -> Instances:
        found, covered = Instances(boxes=torch.zeros(0, 4), scores=torch.zeros(0)), set()
        if time + 1e-3 >= self._detection_due:
            self._detection_due = time + self.detect_every
            (found,) = self.detector.predict_batch([image], score_threshold=self.doubtful, iou_threshold=LOOSE_BOX_IOU)  # type: ignore[union-attr]
            found = found.people()
            matches = self.tracker.match(found, time)
            found = found[[i for i in range(len(found)) if i in matches or found.scores[i] >= self.tracker.start_score]]
            covered = set(matches.values())
        carried = [
            box + track.expected(time) - track.box
            for key, box in self._carried.items()
            if key not in covered
            and time - (track := self.tracker.tracks[key]).time <= _LONGEST_CARRY
            and time - self._detected[key] <= _UNDETECTED
        ]
        boxes = torch.cat([found.boxes, torch.tensor(np.reshape(carried, (-1, 4))).float()])
        (people,) = self.model.predict_batch([image], boxes=[boxes], **self.options)
        is_carried = torch.arange(len(people)) >= len(found)
        people.scores = torch.cat(
            [found.scores, torch.full([len(carried)], min(_CARRIED_SCORE, 0.99 * self.tracker.start_score))]
        )
        around = _boxes_around(people, image.shape)
        people.boxes = torch.where(is_carried[:, None], around, people.boxes)
        clear = _clarity(people) >= _CLEAR_POSE
        if (is_carried & ~clear).any():
            self._detection_due = time
        people = self.tracker.update(distinct_poses(people[clear | ~is_carried], 0.5), time, image)
        rows = zip(people.identities(), _boxes_around(people, image.shape), _clarity(people), people.boxes, strict=True)
        for identity, around_pose, clarity, box in rows:
            self._carried[identity] = (around_pose if clarity >= _CLEAR_POSE else box).numpy()
            if identity in covered or identity not in self._detected:
                self._detected[identity] = time
        return people

    def _steadied(self, people: Instances, time: float) -> Instances:
        sizes, steady = (people.boxes[:, 2:] - people.boxes[:, :2]).amax(1).tolist(), []
        for identity, joints, size in zip(people.identities(), people.pose()[0].numpy(), sizes, strict=True):
            steady.append(self._filters.setdefault(identity, JointFilter(joints, time)).update(joints, time, size))
        return people.with_fields(keypoints=torch.from_numpy(np.stack(steady)).float())


def _clarity(people: Instances) -> torch.Tensor:
    scores = people.pose()[1]
    return scores.topk((scores.shape[1] + 1) // 2).values.mean(1)


def _boxes_around(people: Instances, shape: tuple[int, ...]) -> torch.Tensor:
    """Round the sure joints, with room for the top of the head and for the flesh."""
    joints, scores = people.pose()
    boxes = torch.from_numpy(enclosing_boxes(joints.numpy(), scores.numpy() >= JOINT_THRESHOLD)).float()
    room = 0.09 * (boxes[:, 2:] - boxes[:, :2]).amax(1, keepdim=True) + 2
    return (boxes + room * torch.tensor([-1, -1, 1, 1])).clamp(min=0).minimum(torch.tensor(shape[1::-1] * 2))


def require_pose_model(model: Any) -> None:
    if getattr(model, "skeleton", None) is None or not hasattr(model, "predict_batch"):
        raise ValueError(f"pose_model must find joints, which a {type(model).__name__} does not.")
