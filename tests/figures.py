"""Small data sets, drawn on the spot and saved in the real formats."""

import json

import cv2
import numpy as np
import torch
from PIL import Image

from poseseg import Instances
from poseseg.structures import COCO


def colour_of(joint):
    return tuple(int(255 * ((joint + 1) // 3**axis % 3) / 2) for axis in range(3))


def draw_figure(generator, joints=17, size=(96, 128)):
    """A light box with a coloured dot on each joint: the image, the xyxy box and the joints (K, 2)."""
    image = generator.integers(0, 30, (*size, 3), np.uint8)
    low = generator.uniform(4, 16, 2)
    box = np.concatenate([low, low + generator.uniform(55, 70, 2)]).round()
    image[int(box[1]) : int(box[3]), int(box[0]) : int(box[2])] = 90
    points = generator.uniform(box[:2] + 4, box[2:] - 4, (joints, 2)).round()
    for joint, point in enumerate(points):
        cv2.circle(image, point.astype(int).tolist(), 3, colour_of(joint), cv2.FILLED)
    return image, box, points


def write_coco(folder, names=COCO.joints, counts=(8, 5), seed=0):
    generator = np.random.default_rng(seed)
    (folder / "annotations").mkdir(parents=True)
    for split, count in zip(("train", "val"), counts, strict=False):
        (folder / split).mkdir()
        images, annotations = [], []
        for i in range(count):
            image, box, points = draw_figure(generator, len(names))
            Image.fromarray(image).save(folder / split / f"{split}_{i}.png")
            images.append({"id": i, "file_name": f"{split}_{i}.png", "height": 96, "width": 128})
            flags = 2 - (np.arange(len(names)) % 5 == 4)
            keypoints = np.column_stack([points, flags]).ravel().tolist()
            bbox = [*box[:2], *(box[2:] - box[:2])]
            annotations.append({"id": i + 1, "image_id": i, "category_id": 1, "bbox": bbox, "keypoints": keypoints})
        categories = [{"id": 1, "name": "person", "keypoints": list(names)}]
        save(folder / "annotations" / f"{split}.json", images=images, annotations=annotations, categories=categories)
    return folder


def save(path, **content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def photo(path, size=(100, 200)):
    """An image of (height, width) whose content no other path has."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(list(str(path).encode())).integers(0, 255, (*size, 3), np.uint8)).save(path)
    return path


def random_people(count, skeleton=COCO, seed=0, side=100):
    """Side by side, so that no two overlap."""
    generator = torch.Generator().manual_seed(seed)
    corners = torch.arange(count)[:, None] * torch.tensor([2.0 * side, 0])
    joints = corners[:, None] + side * torch.rand(count, len(skeleton), 2, generator=generator)
    ones = torch.ones(count, len(skeleton))
    boxes = torch.cat([corners, corners + side], 1)
    return Instances(
        boxes=boxes,
        scores=torch.ones(count),
        keypoints=joints,
        keypoint_scores=ones,
        visibility=ones,
        skeleton=skeleton,
    )


def tiny_pose_model(**arguments):
    from poseseg import HRNetPose

    return HRNetPose("w16_shallow", **{"input_size": (64, 64), "detector": None} | arguments)
