"""A skeleton is data: joint names, limbs, mirror partners and OKS sigmas."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from poseseg.errors import DataError
from poseseg.limits import MAX_JOINTS
from poseseg.structures.anatomy import mirror_map, natural_limbs, side_and_part, sigma_of


@dataclass(frozen=True, init=False, repr=False)
class Skeleton:
    """The joints that a model predicts or a data set labels.

    Whatever is left out is derived from the names, never from their number.

    Args:
        joints: Names. Case, separators and `l` for `left` do not matter when two skeletons are matched.
        limbs: Pairs of joint indices or names, for drawing.
        sigmas: OKS tolerance of each joint. Default: COCO's for human joints, otherwise 0.05.
        flip: Index of each joint's mirror partner. With no sides in the names, mirroring is off.

    >>> Skeleton(["l_hand", "r_hand", "head"]).flip
    (1, 0, 2)
    """

    joints: tuple[str, ...]
    limbs: tuple[tuple[int, int], ...]
    sigmas: tuple[float, ...]
    flip: tuple[int, ...] | None

    def __init__(
        self,
        joints: Sequence[str],
        limbs: Sequence[Sequence[int | str]] | None = None,
        sigmas: Sequence[float] | None = None,
        flip: Sequence[int] | None = None,
    ) -> None:
        if isinstance(joints, str) or not joints or not all(isinstance(name, str) for name in joints):
            raise DataError(f"A skeleton's joints must be a list of names, not {joints!r}.")
        if len(joints) > MAX_JOINTS:
            raise DataError(f"{len(joints)} joints are over the limit of {MAX_JOINTS}. Name fewer.")
        names = tuple(joints)
        counts = Counter(map(side_and_part, names))
        if repeated := [name for name in names if counts[side_and_part(name)] > 1]:
            raise DataError(f"The joints {repeated} name the same joint. Give each its own name.")
        if sigmas is not None and (len(sigmas) != len(names) or not all(0 < sigma < math.inf for sigma in sigmas)):
            raise DataError(f"sigmas must be {len(names)} positive numbers, one per joint, not {list(sigmas)}.")
        if flip is not None and (sorted(flip) != [*range(len(names))] or any(flip[j] != i for i, j in enumerate(flip))):
            raise DataError(f"flip {list(flip)} must give each of the {len(names)} joints a partner that points back.")
        vars(self).update(
            joints=names,
            limbs=natural_limbs(names) if limbs is None else tuple(_limb(names, ends) for ends in limbs),
            sigmas=tuple(map(sigma_of, names)) if sigmas is None else tuple(map(float, sigmas)),
            flip=mirror_map(names) if flip is None else tuple(map(int, flip)),
        )

    def __len__(self) -> int:
        return len(self.joints)

    def __repr__(self) -> str:
        return f"Skeleton({list(self.joints)})"

    def find(self, names: Sequence[str]) -> list[int | None]:
        """The index of each name in this skeleton, or None where it has no such joint."""
        index = {side_and_part(name): i for i, name in enumerate(self.joints)}
        return [index.get(side_and_part(name)) for name in names]

    def shared_with(self, other: "Skeleton") -> "Skeleton":
        """The joints of this skeleton that `other` has too."""
        kept = [i for i, match in enumerate(other.find(self.joints)) if match is not None]
        if not kept:
            raise DataError(f"{self} and {other} have no joint name in common.")
        if len(kept) == len(self):
            return self
        return Skeleton([self.joints[i] for i in kept], sigmas=[self.sigmas[i] for i in kept])

    def to_dict(self) -> dict[str, Any]:
        """JSON-plain constructor arguments."""
        return {
            "joints": list(self.joints),
            "limbs": [list(limb) for limb in self.limbs],
            "sigmas": list(self.sigmas),
            "flip": None if self.flip is None else list(self.flip),
        }

    @staticmethod
    def of(skeleton: "SkeletonLike") -> "Skeleton":
        """Accept a skeleton, its dictionary, a list of joint names, or "coco", "mpii" or "lsp"."""
        if isinstance(skeleton, Skeleton):
            return skeleton
        if isinstance(skeleton, str):
            if skeleton not in _NAMED:
                raise DataError(f"Unknown skeleton {skeleton!r}. Choose from {list(_NAMED)}, or list the joint names.")
            return _NAMED[skeleton]
        try:
            return Skeleton(**skeleton) if isinstance(skeleton, dict) else Skeleton(skeleton)
        except (TypeError, LookupError, OverflowError) as error:
            raise DataError(
                f"A skeleton has joints, and perhaps limbs, sigmas and flip, as lists ({error})."
            ) from error


SkeletonLike: TypeAlias = str | list[str] | dict[str, Any] | Skeleton


def _limb(names: tuple[str, ...], ends: Sequence[int | str]) -> tuple[int, int]:
    indices = [names.index(end) if end in names else end for end in ends]
    if len(indices) != 2 or not all(index in range(len(names)) for index in indices):
        raise DataError(f"The limb {list(ends)} must join two of the {len(names)} joints, by name or index from 0.")
    return int(indices[0]), int(indices[1])


_PAIRED_PARTS = ["eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"]
_LEGS = ["right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"]
_ARMS = ["right_wrist", "right_elbow", "right_shoulder", "left_shoulder", "left_elbow", "left_wrist"]

COCO = Skeleton(["nose", *(f"{side}_{part}" for part in _PAIRED_PARTS for side in ("left", "right"))])
MPII = Skeleton([*_LEGS, "pelvis", "thorax", "upper_neck", "head_top", *_ARMS])
LSP = Skeleton([*_LEGS, *_ARMS, "neck", "head_top"])
_NAMED = {"coco": COCO, "mpii": MPII, "lsp": LSP}
