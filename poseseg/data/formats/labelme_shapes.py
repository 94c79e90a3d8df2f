"""Between Labelme's loose shapes and whole objects. Labelme knows neither people nor hidden joints."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from poseseg.data.formats.common import id_text, is_set, label_text, numbers, reading
from poseseg.data.formats.pages import Page, Thing
from poseseg.data.samples import coco_flags
from poseseg.errors import DataError
from poseseg.media import read_image
from poseseg.ops import enclosing_boxes
from poseseg.structures import Instances
from poseseg.structures.anatomy import side_and_part
from poseseg.structures.outlines import Outline, Outlines, run_lengths

_REGIONS = ("rectangle", "polygon", "oriented_rectangle", "circle", "mask")
_CIRCLE = np.exp(2j * np.pi * np.arange(64) / 64).view(float).reshape(-1, 2)
_Joint = tuple[str, tuple[float, float, float]]


def add_things(page: Page, shapes: list[dict[str, Any]]) -> None:
    """Shapes of one group and label are one object. Points join their group's object, or else the one they lie in."""
    parts: dict[tuple[Any, str], list[Thing]] = defaultdict(list)
    points: dict[str | None, list[_Joint]] = defaultdict(list)
    for position, shape in enumerate(shapes):
        with reading(page.file, f"shapes[{position}]"):
            kind, flags = (shape.get("shape_type") or "polygon").lower(), shape.get("flags") or {}
            label = label_text(shape["label"], "label")
            group = None if shape.get("group_id") in (None, "") else id_text(shape["group_id"])
            if kind == "point":
                hidden = is_set(flags.get("occluded"), "occluded") or id_text(shape.get("description")) == "1"
                x, y = numbers(shape["points"], "points", 2)
                points[group].append((label, (x, y, 1 if hidden else 2)))
            elif kind not in _REGIONS:
                page.repairs[f"Skipped shapes of the type {kind!r}"] += 1
            elif region := _region(label, kind, shape, page.size):
                region.ignore = is_set(flags.get("ignore"), "ignore") or is_set(shape.get("difficult"), "difficult")
                parts[position if group is None else group, label].append(region)
            else:
                page.repairs["Skipped empty shapes"] += 1
    with reading(page.file, "shapes"):
        things = {key: _merged(regions, page.size) for key, regions in parts.items()}
    page.things = list(things.values())
    by_group = defaultdict(list)
    for (key, _), thing in things.items():
        by_group[key if key in points else None].append(thing)
    free = _Boxes(by_group[None])
    for group, joints in points.items():
        if group is not None:
            with reading(page.file, f"group {group}"):
                _attach(page, _bodies(by_group[group]) or free.take(joints), joints)
    with reading(page.file, "a point without a group_id"):
        _attach_loose(page, points[None])


def _attach_loose(page: Page, joints: list[_Joint]) -> None:
    if not joints:
        return
    if len(bodies := _bodies(page.things)) < 2:
        _attach(page, bodies, joints)
        return
    boxes = _Boxes(bodies)
    for joint in joints:
        if not (holders := [bodies[i] for i in boxes.holding([joint])]):
            raise DataError(f"{joint[0]!r} lies in none of the {len(bodies)} boxes. Give it and its box one group_id.")
        _attach(page, holders, [joint])


def _bodies(things: list[Thing]) -> list[Thing]:
    """Where there are people, a helmet or a vest has no joints."""
    return [thing for thing in things if thing.name.lower() == "person"] or things


class _Boxes:
    """Finds the things in which points lie, without a pass in Python over all of them for each."""

    def __init__(self, things: list[Thing]) -> None:
        self._things, self._sides = things, np.reshape([thing.box for thing in things], (-1, 4)).T.copy()
        self._free = set(range(len(things)))
        self._free_people = {i for i, thing in enumerate(things) if thing.name.lower() == "person"}

    def holding(self, joints: list[_Joint]) -> list[int]:
        (x, y), (x1, y1, x2, y2) = np.median([joint[:2] for _, joint in joints], axis=0), self._sides
        return np.flatnonzero((x1 <= x) & (x <= x2) & (y1 <= y) & (y <= y2)).tolist()

    def take(self, joints: list[_Joint]) -> list[Thing]:
        """The holders that were not taken before: people, for as long as any are left."""
        taken = [i for i in self.holding(joints) if i in (self._free_people or self._free)]
        self._free.difference_update(taken)
        self._free_people.difference_update(taken)
        return [self._things[i] for i in taken]


def _attach(page: Page, owners: list[Thing], joints: list[_Joint]) -> None:
    if len(owners) > 1:
        raise DataError(f"{joints[0][0]!r} could belong to {len(owners)} boxes. Give each person their own group_id.")
    if not owners:
        positions = np.array([joint[:2] for _, joint in joints])
        box = enclosing_boxes(positions, np.ones(len(joints), bool), margin=0.1)
        page.things.append(Thing("person", box + np.array([-2, -2, 2, 2]) * (box[2:] - box[:2] < 1).any()))
    owner = owners[0] if owners else page.things[-1]
    taken = set(map(side_and_part, owner.joints))
    for name, joint in joints:
        if side_and_part(name) in taken:
            raise DataError(f"one person has {name!r} twice. Delete one, or give each person their own group_id.")
        owner.joints[name] = joint
        taken.add(side_and_part(name))


def _region(label: str, kind: str, shape: dict[str, Any], size: tuple[int, int]) -> Thing | None:
    points = numbers(shape["points"], "points", -1, 2)
    if len(points) < (3 if kind == "polygon" else 2):
        return None
    if kind == "circle":
        points = points[0] + np.linalg.norm(points[1] - points[0]) * _CIRCLE
    outline: Outline = [] if kind in ("rectangle", "mask") else [points.ravel().tolist()]
    box = np.append(points.min(0), points.max(0))
    if kind == "mask":
        canvas = Image.new("L", size[::-1])
        patch = read_image(io.BytesIO(base64.b64decode(shape["mask"])))
        canvas.paste(Image.fromarray(patch[..., 0]), (int(box[0]), int(box[1])))
        outline, box[2:] = run_lengths(np.asarray(canvas) > 0), box[2:] + 1  # its corners are pixels
    return Thing(label, box, outline=outline) if (box[2:] > box[:2]).all() else None


def _merged(regions: list[Thing], size: tuple[int, int]) -> Thing:
    """A rectangle gives the box, and the other shapes the mask."""
    outlines = [region.outline for region in regions if region.outline]
    boxes = np.array([region.box for region in regions if not region.outline] or [region.box for region in regions])
    outline: Outline = [polygon for part in outlines if isinstance(part, list) for polygon in part]
    if any(isinstance(part, dict) for part in outlines):
        outline = Outlines(outlines, size).union()
    box = np.append(boxes[:, :2].min(0), boxes[:, 2:].max(0))
    return Thing(regions[0].name, box, outline=outline, ignore=any(region.ignore for region in regions))


def shapes_of(objects: Instances) -> Iterator[dict[str, Any]]:
    """Each object as a group: its rectangle, its mask, and its labelled joints."""
    for group, one in enumerate(objects):
        name = (objects.class_names or ["person"])[int(one.class_indices())]
        yield _shape(name, "rectangle", one.boxes.numpy(), group, {"ignore": True} if one.ignore else {})
        if one.outlines and isinstance(polygons := one.outlines.shapes[0], list):
            yield from (_shape(name, "polygon", polygon, group, {}) for polygon in polygons)
        elif (masks := one.masks) is not None and masks.any():
            picture, png = Image.fromarray(masks[0].byte().numpy()), io.BytesIO()
            x1, y1, x2, y2 = picture.getbbox() or (0, 0, 1, 1)
            picture.crop((x1, y1, x2, y2)).save(png, "PNG")
            yield _shape(name, "mask", [x1, y1, x2 - 1, y2 - 1], group, {}) | {
                "mask": base64.b64encode(png.getvalue()).decode()
            }
        if one.skeleton:
            for joint, (x, y, flag) in zip(one.skeleton.joints, coco_flags(one)[0], strict=True):
                if flag:
                    yield _shape(
                        joint, "point", [x, y], group, {"occluded": bool(flag == 1 and one.visibility is not None)}
                    )


def _shape(label: str, kind: str, points: Any, group: int, flags: dict[str, bool]) -> dict[str, Any]:
    corners = np.array(points, float).reshape(-1, 2).round(4).tolist()
    return {"label": label, "points": corners, "group_id": group, "description": "", "shape_type": kind, "flags": flags}
