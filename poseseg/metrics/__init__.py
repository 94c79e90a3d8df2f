"""torchmetrics for poses. Each takes `update(predictions, targets, image_ids=None)`, one `Instances` per image."""

from poseseg.metrics.keypoint_ap import KeypointAP, OcclusionAP
from poseseg.metrics.pck import PCK, JointError, PCKh

__all__ = ["PCK", "JointError", "KeypointAP", "OcclusionAP", "PCKh"]
