"""Geometry on plain tensors and arrays: crops, object keypoint similarity and suppression."""

from poseseg.ops.affine import crop_matrix, invert, transform_points, warp
from poseseg.ops.boxes import box_areas, clip_boxes, enclosing_boxes, letterbox, mask_box, soft_nms
from poseseg.ops.oks import oks, suppress_poses

__all__ = [
    "box_areas",
    "clip_boxes",
    "crop_matrix",
    "enclosing_boxes",
    "invert",
    "letterbox",
    "mask_box",
    "oks",
    "soft_nms",
    "suppress_poses",
    "transform_points",
    "warp",
]
