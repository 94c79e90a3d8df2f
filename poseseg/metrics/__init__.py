"""torchmetrics for poses, boxes, masks and classes.

Each takes `update(predictions, targets, image_ids)`, with one `Instances` per image.
"""

from poseseg.metrics.boxes import BoxScores
from poseseg.metrics.classes import ClassScores
from poseseg.metrics.keypoint_ap import KeypointAP, OcclusionAP
from poseseg.metrics.masks import MaskScores
from poseseg.metrics.pck import PCK, JointError, PCKh

__all__ = ["PCK", "BoxScores", "ClassScores", "JointError", "KeypointAP", "MaskScores", "OcclusionAP", "PCKh"]
