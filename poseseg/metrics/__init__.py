"""torchmetrics for poses and boxes. Each takes `update(predictions, targets, image_ids)`, one `Instances` per image."""

from poseseg.metrics.boxes import BoxScores
from poseseg.metrics.keypoint_ap import KeypointAP, OcclusionAP
from poseseg.metrics.pck import PCK, JointError, PCKh

__all__ = ["PCK", "BoxScores", "JointError", "KeypointAP", "OcclusionAP", "PCKh"]
