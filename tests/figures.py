"""Small data sets, drawn on the spot and saved in the real formats."""

import json

import cv2
import numpy as np
import scipy.io
import torch
from PIL import Image

from poseseg import Instances
from poseseg.codecs.motion import Motion
from poseseg.data import Clip, Clips, write_clips
from poseseg.media.video_writer import VideoWriter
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


def draw_hands(generator, size=(96, 128)):
    """Two skin-coloured diamonds: the image and their corners (2, 4, 2)."""
    image = generator.integers(0, 60, (*size, 3), np.uint8)
    centres = np.array([[32, 48], [96, 48]]) + generator.uniform(-8, 8, (2, 2))
    hands = (centres[:, None] + generator.uniform(14, 22) * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])).round()
    cv2.fillPoly(image, hands.astype(np.int32), (220, 160, 130))
    return image, hands


def write_egohands(folder, videos=3, frames=4):
    generator = np.random.default_rng(0)
    for video in range(videos):
        (place := folder / "_LABELLED_SAMPLES" / f"CARDS_OFFICE_B_{'HSTUV'[video]}").mkdir(parents=True)
        polygons = np.empty((1, frames), [(name, object) for name in ("myleft", "myright", "yourleft", "yourright")])
        for frame in range(frames):
            image, hands = draw_hands(generator)
            Image.fromarray(image).save(place / f"frame_{7 * frame + 3:04}.jpg", quality=95)
            polygons[0, frame] = (hands[0] + 1, np.zeros((0, 0)), np.ones((2, 2)), hands[1] + 1)
        scipy.io.savemat(place / "polygons.mat", {"polygons": polygons})
    return folder


# x and y of COCO's joints, in heights of a person who faces the camera, from between the feet.
_STANDING = np.array(
    [(0, -0.93)]
    + [
        (side * x, y)
        for x, y in [
            (0.02, -0.95),
            (0.04, -0.94),
            (0.11, -0.82),
            (0.14, -0.64),
            (0.14, -0.48),
            (0.07, -0.51),
            (0.07, -0.27),
            (0.07, -0.03),
        ]
        for side in (1, -1)
    ]
)


def figure_at(time, falls_at=np.inf, feet=(200, 300), height=200):
    """The joints (17, 2) of someone who stands, and in 0.8 s from `falls_at` topples sideways."""
    angle = np.pi / 2 * np.clip((time - falls_at) / 0.8, 0, 1) ** 2
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return _STANDING @ turn * height + feet


def write_actions(file, count=5):
    generator, times, clips = np.random.default_rng(0), np.arange(40) / 20, []
    for label, falls_at in (("ordinary", np.inf), ("falling", 0.8)):
        for i in range(count):
            joints = np.stack([figure_at(time, falls_at) for time in times]) + generator.normal(0, 1, (40, 17, 2))
            clips.append(Clip(f"{label}_{i}", label, Motion(times, joints, np.ones((40, 17))), f"video_{i}"))
    write_clips(Clips(clips, ["ordinary", "falling"], COCO), file)
    return file


def write_video(path, images, times):
    with VideoWriter(path) as writer:
        for image, time in zip(images, times, strict=False):
            writer.write(image, time)
    return path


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
