"""What can be told about a joint from its name alone: its side, its neighbours and how exactly people label it."""

import re
from collections.abc import Sequence
from functools import lru_cache

from poseseg.files import tidy_name

DEFAULT_SIGMA = 0.05

_SIDES = {"l": "left", "left": "left", "r": "right", "right": "right"}
_OPPOSITE = {"left": "right", "right": "left"}
_SYNONYMS = {"top_head": "head_top", "upper_neck": "neck"}

# COCO's constants; CrowdPose's for the head and neck.
_SIGMAS = {
    "nose": 0.026, "eye": 0.025, "ear": 0.035, "shoulder": 0.079, "elbow": 0.072, "wrist": 0.062, "hip": 0.107,
    "knee": 0.087, "ankle": 0.089, "head": 0.079, "head_top": 0.079, "neck": 0.079, "thorax": 0.079, "pelvis": 0.107,
}  # fmt: skip

# Each joint hangs from the first of these that the skeleton has, on its own side where there are sides.
_PARENTS = {
    "eye": ["nose"], "ear": ["eye"], "nose": ["neck"], "head": ["neck"], "head_top": ["neck"], "neck": ["thorax"],
    "shoulder": ["thorax", "neck", "opposite"], "elbow": ["shoulder"], "wrist": ["elbow"], "hand": ["wrist", "elbow"],
    "pelvis": ["thorax", "neck"], "hip": ["pelvis", "shoulder"], "knee": ["hip"], "ankle": ["knee"],
    "foot": ["ankle", "knee"],
}  # fmt: skip
_LOWER_BODY = {"pelvis", "hip", "knee", "ankle", "foot", "heel", "toe", "big_toe", "small_toe"}


@lru_cache(4096)  # asked for every labelled point
def side_and_part(name: str) -> tuple[str, str]:
    """Split a joint's name, however it is spelt.

    >>> [side_and_part(name) for name in ("LShoulder", "wrist.R", "Head top", "左肩")]
    [('left', 'shoulder'), ('right', 'wrist'), ('', 'head_top'), ('left', '肩')]
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", tidy_name(name))
    words = re.findall(r"[^\W_]+", spaced.replace("左", " left ").replace("右", " right ").casefold()) or [name]
    side = next((word for word in words if word in _SIDES), "")
    if side:
        words.remove(side)
    part = "_".join(words)
    return _SIDES.get(side, ""), _SYNONYMS.get(part, part)


def sigma_of(name: str) -> float:
    return _SIGMAS.get(side_and_part(name)[1], DEFAULT_SIGMA)


def is_lower_body(name: str) -> bool:
    return side_and_part(name)[1] in _LOWER_BODY


def mirror_map(names: Sequence[str]) -> tuple[int, ...] | None:
    """Each joint's partner in a mirror, or None unless the names have sides and every side has its partner."""
    index = {side_and_part(name): i for i, name in enumerate(names)}
    partners = [(_OPPOSITE.get(side, ""), part) for side, part in index]
    if not any(side for side, _ in index) or not all(partner in index for partner in partners):
        return None
    return tuple(index[partner] for partner in partners)


def natural_limbs(names: Sequence[str]) -> tuple[tuple[int, int], ...]:
    """The limbs of a human body that can be drawn between these joints."""
    index = {side_and_part(name): i for i, name in enumerate(names)}
    limbs = set()
    for (side, part), joint in index.items():
        opposite = (_OPPOSITE.get(side, ""), part)
        for parent in _PARENTS.get(part, []):
            keys = [opposite] if parent == "opposite" else [(side, parent), ("", parent)]
            if found := [index[key] for key in keys if key in index]:
                limbs.add(frozenset((joint, found[0])))
                break
        if part == "hip" and ("", "pelvis") not in index and opposite in index:
            limbs.add(frozenset((joint, index[opposite])))
    return tuple(sorted((min(limb), max(limb)) for limb in limbs if len(limb) == 2))
