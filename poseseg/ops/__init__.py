"""Geometry on plain tensors and arrays: crops, object keypoint similarity and suppression."""

from poseseg.ops.affine import crop_matrix, invert, transform_points, warp
from poseseg.ops.boxes import box_areas, enclosing_boxes, letterbox
from poseseg.ops.oks import oks, suppress_poses

__all__ = [
    "box_areas",
    "crop_matrix",
    "enclosing_boxes",
    "invert",
    "letterbox",
    "oks",
    "suppress_poses",
    "transform_points",
    "warp",
]
