"""The types that every other part passes around."""

from poseseg.structures.instances import Instances
from poseseg.structures.skeleton import COCO, LSP, MPII, Skeleton, SkeletonLike

__all__ = ["COCO", "LSP", "MPII", "Instances", "Skeleton", "SkeletonLike"]
