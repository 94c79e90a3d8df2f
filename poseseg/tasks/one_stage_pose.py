"""One-stage pose: a detector whose every box comes with joints."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from poseseg.codecs import joint_maps
from poseseg.codecs.anchors import ANCHORS_PER_LEVEL, AnchorOutputs
from poseseg.data import PoseDataModule
from poseseg.ops.oks import LOOSE_BOX_IOU, distinct_poses
from poseseg.runtime.graph import Outputs
from poseseg.structures import Instances, Skeleton, SkeletonLike
from poseseg.tasks.detection import Detector, best_class
from poseseg.tasks.stored_model import changes


class OneStagePose(Detector):
    """Base of the anchor models with joints.

    Args:
        skeleton: The joints to predict: a `Skeleton`, a list of names, or "coco", "mpii" or "lsp".
    """

    datamodule_class = PoseDataModule
    identity = (*Detector.identity, "skeleton")
    fine_tuning: ClassVar[dict[str, Any]] = Detector.fine_tuning | {
        "learning_rate": 1e-3,
        "backbone_lr_scale": 0.1,
        "loss_weights": {"classes": 2.0, "joints": 0.05, "joint_distance": 0.1, "joint_confidence": 0.03},
    }
    skeleton: Skeleton

    def __init__(self, preset: str | None = None, skeleton: SkeletonLike = "coco", **kwargs: Any) -> None:
        self.skeleton = Skeleton.of(skeleton)  # build_network runs within the next constructor
        super().__init__(preset, **kwargs)
        self.save_hyperparameters({"skeleton": self.skeleton.to_dict()})

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """As a detector's, and also every candidate's joints (B, N, K, 2) and their scores (B, N, K), unrefined."""
        boxes, scores, joints, joint_scores = self._candidates(self.network(images))
        return boxes, scores, joints.permute(0, 3, 1, 2) - 0.5, joint_scores.mT

    def _candidates(self, raw: AnchorOutputs) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        boxes, scores, origins = self.codec.decode(raw)
        joints, logits = self.codec.all_joints(raw, origins)
        return boxes, scores, joints, logits.sigmoid()

    def decoded(self, raw: AnchorOutputs) -> Outputs:
        boxes, scores, joints, joint_scores = self._candidates(raw)
        outputs = best_class(boxes, scores) | {"keypoints": joints, "keypoint_scores": joint_scores}
        return outputs if raw.joint_maps is None else outputs | {"joint_maps": raw.joint_maps.float()}

    def predict_batch(  # type: ignore[override]
        self,
        images: list[np.ndarray],
        score_threshold: float = 0.3,
        iou_threshold: float = LOOSE_BOX_IOU,
        max_detections: int = 300,
        oks_threshold: float = 0.5,
    ) -> list[Instances]:
        """Poses in uint8 RGB images (H, W, 3), best first.

        Args:
            iou_threshold: Boxes that overlap more than this are one person.
            oks_threshold: So are poses that are more alike than this.
        """
        found = super().predict_batch(images, score_threshold, iou_threshold, max_detections)
        return [distinct_poses(people, oks_threshold) for people in found]

    def instances(self, outputs: Outputs, kept: Tensor) -> Instances:
        found = super().instances(outputs, kept)
        joints, scores = (outputs[name].movedim(-1, 0)[kept] for name in ("keypoints", "keypoint_scores"))
        if "joint_maps" in outputs and len(kept):
            joints, support = joint_maps.refine(outputs["joint_maps"], joints, found.boxes)
            scores = scores * support.sqrt()
        return found.with_fields(keypoints=joints, keypoint_scores=scores, skeleton=self.skeleton)

    def adapt(self, state: dict[str, Tensor], arguments: Mapping[str, Any]) -> tuple[dict[str, Tensor], list[str]]:
        state, news = super().adapt(state, arguments)
        old = Skeleton.of(arguments.get("skeleton", self.skeleton))
        sources = old.find(self.skeleton.joints)
        rows = [None if source is None else 3 * source + value for source in sources for value in range(3)]
        self.carry_outputs(state, "head.joints.", ANCHORS_PER_LEVEL, 3 * len(old), rows)
        self.carry_outputs(state, "head.joint_maps.1.", 1, 3 * len(old), rows)
        return state, news + changes("joints", old.joints, self.skeleton.joints, sources)
