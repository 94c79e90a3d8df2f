"""COCO's JSON, which OCHuman and CrowdPose use too."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from poseseg.data.formats.common import (
    id_text,
    is_set,
    label_text,
    locate_images,
    numbers,
    reading,
    stated_size,
    whole_number,
)
from poseseg.data.samples import Annotations, Sample, coco_flags, labelled_instances
from poseseg.errors import DataError, first_few, warn
from poseseg.files import write_json
from poseseg.limits import check_pixels
from poseseg.media import image_size
from poseseg.ops import enclosing_boxes
from poseseg.ops.oks import BODY_SHARE_OF_BOX
from poseseg.structures import Instances, Skeleton
from poseseg.structures.outlines import Outline, Outlines, box_of, unpacked_runs


class _Object(NamedTuple):
    box: np.ndarray
    label: int
    joints: np.ndarray
    area: float
    crowd: bool
    outline: Outline


def recognises(content: Any) -> bool:
    return isinstance(content, dict) and "images" in content and "categories" in content


def read(file: Path, content: dict[str, Any], images: Path | None = None) -> Annotations:
    with reading(file, "annotations"):
        records = list(content.get("annotations") or [])
    with reading(file, "categories"):
        names = _class_names(file, content["categories"], records)
        class_names = list(dict.fromkeys(names.values()))
        positions = {name: i for i, name in enumerate(class_names)}
        labels = {category: positions[name] for category, name in names.items()}
        skeleton = _skeleton(file, content["categories"], records)
    with reading(file, "images"):
        entries = _by_id(content["images"], id_text)
        paths = locate_images(file, [image["file_name"] for image in entries.values()], images)

    objects: dict[str, list[_Object]] = defaultdict(list)
    empty = []
    for position, record in enumerate(records):
        with reading(file, f"annotations[{position}]"):
            if (key := id_text(record["image_id"])) not in entries:
                raise DataError(f"image_id {record['image_id']!r} is not in images. Add the image or drop the label.")
            parsed = _object(record, labels, len(skeleton or ()))
        if (parsed.box[2:] > parsed.box[:2]).all():
            objects[key].append(parsed)
        else:
            empty.append(position)
    if empty:
        warn(f"{file}: skipped {len(empty)} annotations with an empty box, at positions {first_few(empty)}.")

    # Some tools write only 0 and 1, for unlabelled and labelled.
    knows_hidden = any((item.joints[:, 2] == 2).any() for items in objects.values() for item in items)
    has_masks = any(item.outline for items in objects.values() for item in items)
    samples = []
    for (key, image), path in zip(entries.items(), paths, strict=True):
        items = objects[key]
        instances = labelled_instances(
            np.array([item.box for item in items]),
            class_names,
            [item.label for item in items],
            skeleton,
            np.reshape([item.joints for item in items], (-1, len(skeleton), 3)) if skeleton else None,
            knows_hidden,
            areas=np.array([item.area for item in items]),
            ignore=np.array([item.crowd for item in items]),
        )
        with reading(file, f"image {key}"):
            size = stated_size(image.get("height"), image.get("width")) or (image_size(path) if has_masks else None)
            if any(isinstance(item.outline, dict) and tuple(item.outline["size"]) != size for item in items):
                raise DataError(f"a segmentation's size is not the image's, {size}. Correct one of them.")
            by_model = is_set(image.get("model_labelled"), "model_labelled")
        if has_masks and size:
            instances.outlines = Outlines([item.outline for item in items], size)
        video = next((str(image[name]) for name in ("video_id", "vid_id") if image.get(name) is not None), None)
        samples.append(Sample(path, instances, size, image["id"], video, None, by_model))
    return Annotations(samples, class_names, skeleton, {name: category for category, name in names.items()})


def _by_id(entries: list[dict[str, Any]], key_of: Callable[[Any], Any]) -> dict[Any, dict[str, Any]]:
    found: dict[Any, dict[str, Any]] = {}
    for entry in entries:
        if found.setdefault(key_of(entry["id"]), entry) != entry:
            raise DataError(f"the id {entry['id']} is used twice. Give each its own.")
    return found


def _class_names(file: Path, categories: list[dict[str, Any]], records: list[Any]) -> dict[int, str]:
    """By rising id. Roboflow lists the project itself first, as the parent of the real classes."""
    entries = _by_id(categories, lambda value: whole_number(value, "id"))
    names = {category: label_text(entries[category]["name"], "name") for category in sorted(entries)}
    is_parent = (
        0 in entries
        and entries[0].get("supercategory") == "none"
        and any(entry.get("supercategory") == entries[0]["name"] for entry in entries.values())
    )
    if is_parent and len(names) > 1 and all(id_text(record.get("category_id")) != "0" for record in records):
        warn(f"{file}: left out the category {names.pop(0)!r}, which only groups the others.")
    return names


def _skeleton(file: Path, categories: list[dict[str, Any]], records: list[Any]) -> Skeleton | None:
    posed = sorted((c for c in categories if c.get("keypoints")), key=lambda c: whole_number(c["id"], "id"))
    if not posed:
        count = next((np.size(record["keypoints"]) // 3 for record in records if record.get("keypoints")), 0)
        if count:
            warn(f"{file}: no category names its keypoints, so all {count} are new to every model. Add their names.")
        return Skeleton([f"joint_{i}" for i in range(count)]) if count else None
    names, limbs = posed[0]["keypoints"], posed[0].get("skeleton") or []
    if any(category["keypoints"] != names for category in posed):
        raise DataError("they name different keypoints, but a model has one skeleton. Use a file for each.")
    limbs = [[whole_number(end, "skeleton") for end in limb] for limb in limbs]
    first = 0 if any(0 in limb for limb in limbs) else 1
    limbs = [[end - first for end in limb] for limb in limbs]
    if broken := sum(max(limb) >= len(names) for limb in limbs):  # CrowdPose lists COCO's limbs
        warn(f"{file}: {broken} limbs in skeleton join joints that do not exist, so limbs follow the joints' names.")
    sigmas, flip = posed[0].get("sigmas"), posed[0].get("flip")
    if isinstance(names, list):
        names = [label_text(name, "a keypoint's name") for name in names]
    return Skeleton(names, limbs if limbs and not broken else None, sigmas, flip)


def _object(record: dict[str, Any], labels: dict[int, int], joint_count: int) -> _Object:
    category = whole_number(record["category_id"], "category_id")
    if category not in labels:
        raise DataError(f"category_id {category} is not in categories. Use one of {first_few(list(labels))}.")
    joints = np.zeros((joint_count, 3))
    if record.get("keypoints"):
        joints = numbers(record["keypoints"], "keypoints", joint_count, 3, finite=False)
        numbers(joints[joints[:, 2] > 0], "labelled keypoints", -1)
    box, outline = np.zeros(4), _outline(record)
    if record.get("bbox"):
        x, y, width, height = numbers(record["bbox"], "bbox", 4)
        box = np.array([min(x, x + width), min(y, y + height), max(x, x + width), max(y, y + height)])
    if joint_count and not (box[2:] > box[:2]).all():
        box = enclosing_boxes(joints[:, :2], joints[:, 2] > 0, margin=0.1)
    if outline and not record.get("bbox") and not (box[2:] > box[:2]).all():
        box = box_of(outline)
    area = float(numbers(record.get("area") or 0, "area"))
    derived = np.prod(box[2:] - box[:2]) * (BODY_SHARE_OF_BOX if joint_count else 1)
    crowd = is_set(record.get("iscrowd"), "iscrowd")
    return _Object(box, labels[category], joints, area if area > 0 else derived, crowd, outline)


def _outline(record: dict[str, Any]) -> Outline:
    shape = record.get("segmentation") or []
    if isinstance(shape, dict):
        counts, (height, width) = shape["counts"], (whole_number(side, "size") for side in shape["size"])
        check_pixels(height, width)
        if not isinstance(counts, str):
            counts = [whole_number(count, "counts") for count in counts]
        # pycocotools would read and write outside the mask.
        runs = unpacked_runs(counts) if isinstance(counts, str) else counts
        if min(runs, default=-1) < 0 or sum(runs) != height * width:
            raise DataError("segmentation's counts do not add up to its size. Export the file again.")
        return {"size": [height, width], "counts": counts}
    polygons = shape if not shape or isinstance(shape[0], list) else [shape]
    # Fewer than three corners enclose nothing.
    return [numbers(polygon, "segmentation", -1, 2).ravel().tolist() for polygon in polygons if len(polygon) >= 6]


def write(annotations: Annotations, folder: Path) -> None:
    """A file in annotations/ for each split, whose images already lie in `folder`/images/SPLIT/."""
    names, ids, skeleton = annotations.class_names, annotations.category_ids, annotations.skeleton
    if list(dict.fromkeys(sorted(names, key=lambda name: ids.get(name, -1)))) != names or not set(names) <= set(ids):
        ids = {name: i for i, name in enumerate(names, 1)}
    joints: dict[str, Any] = {}
    if skeleton:
        limbs = [[a + 1, b + 1] for a, b in skeleton.limbs]
        joints = {"keypoints": skeleton.joints, "skeleton": limbs, "sigmas": skeleton.sigmas, "flip": skeleton.flip}
    for split in dict.fromkeys(sample.split for sample in annotations):
        part, images = annotations.subset(split), []
        records: list[dict[str, Any]] = []
        keeps_ids = len({sample.image_id for sample in part if isinstance(sample.image_id, int)}) == len(part)
        for position, sample in enumerate(part, 1):
            height, width = sample.size or image_size(sample.image_path)
            name = sample.image_path.relative_to(folder / "images" / (split or "all")).as_posix()
            image = {
                "id": sample.image_id if keeps_ids else position,
                "file_name": name,
                "width": width,
                "height": height,
            }
            extras = {"video_id": sample.video, "model_labelled": sample.model_labelled}
            images.append(image | {key: value for key, value in extras.items() if value})
            for one in sample.instances:
                keys = {
                    "id": len(records) + 1,
                    "image_id": image["id"],
                    "category_id": ids[names[int(one.class_indices())]],
                }
                records.append(keys | _record(one))
        categories = [{"id": ids[name], "name": name} | joints for name in names]
        content = {"info": {}, "images": images, "annotations": records, "categories": categories}
        write_json(folder / "annotations" / f"{split or 'all'}.json", content)


def _record(one: Instances) -> dict[str, Any]:
    x1, y1, x2, y2 = one.boxes[0].tolist()
    share = 1 if one.keypoints is None else BODY_SHARE_OF_BOX
    record: dict[str, Any] = {
        "bbox": np.round([x1, y1, x2 - x1, y2 - y1], 4).tolist(),
        "area": round(share * (x2 - x1) * (y2 - y1) if one.areas is None else float(one.areas), 4),
        "iscrowd": int(bool(one.ignore)),
    }
    if one.keypoints is not None:
        joints = coco_flags(one)[0].round(4).tolist()
        record["keypoints"] = [value for x, y, flag in joints for value in (x, y, int(flag))]
        record["num_keypoints"] = sum(flag > 0 for *_, flag in joints)
    return record | ({"segmentation": one.outlines.shapes[0]} if one.outlines else {})


def coco_results(annotations: Annotations, predictions: Sequence[Instances]) -> list[dict[str, Any]]:
    """One prediction per sample as COCO's results list, under the label file's own image and category ids."""
    results = []
    for sample, found in zip(annotations, predictions, strict=True):
        if found.skeleton and annotations.skeleton:
            found = found.to_skeleton(annotations.skeleton)
        names = found.class_names or annotations.class_names
        for one in found:
            name = names[int(one.class_indices())]
            if name not in annotations.category_ids:
                raise DataError(f"The class {name!r} has no COCO id among {annotations.category_ids}.")
            record: dict[str, Any] = {"image_id": sample.image_id, "category_id": annotations.category_ids[name]}
            if one.keypoints is None:
                x1, y1, x2, y2 = one.boxes[0].tolist()
                record |= {"bbox": [x1, y1, x2 - x1, y2 - y1], "score": float(one.scores)}
            else:
                points, scores = one.pose()
                joints = torch.cat([points, scores[..., None]], 2).flatten().tolist()
                record |= {"keypoints": joints, "score": float(one.pose_scores)}
            results.append(record)
    return results
