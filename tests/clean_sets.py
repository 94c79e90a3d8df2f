"""One small, tidy data set in each format, with names that are easy to get wrong."""

import json
import pickle
from pathlib import Path

import numpy as np
import scipy.io
from PIL import Image

from poseseg.data import read_annotations, read_clips
from poseseg.files import name_key
from tests.figures import write_actions

STEMS, JOINTS, HELMET = ("café 1", "b_2"), ["tête", "l_hand", "r_hand"], "casqué"
POINTS = [[30.5, 25, 2], [40, 50, 1], [0, 0, 0]]


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content, indent=1, ensure_ascii=False)
    path.write_bytes(text.encode() + b"\n")
    return path


def photos(folder, stems=STEMS):
    folder.mkdir(parents=True, exist_ok=True)
    for stem in stems:
        Image.new("RGB", (200, 100)).save(folder / f"{stem}.jpg")


def coco(folder):
    photos(folder / "images")
    images = [{"id": i, "file_name": f"{stem}.jpg", "width": 200, "height": 100} for i, stem in enumerate(STEMS, 1)]
    person = {"category_id": 1, "bbox": [20, 10, 60.5, 80], "keypoints": [v for joint in POINTS for v in joint]}
    helmet = {"category_id": 2, "bbox": [120, 10, 40, 30], "segmentation": [[120, 10, 160, 10, 160, 40]]}
    records = [{"image_id": i, "iscrowd": 0} | record for i in (1, 2) for record in (person, helmet)]
    categories = [{"id": 1, "name": "person", "keypoints": JOINTS, "skeleton": [[1, 2]]}, {"id": 2, "name": HELMET}]
    put(folder / "annotations/train.json", {"images": images, "annotations": records, "categories": categories})


def labelme(folder):
    photos(folder / "train")
    for stem in STEMS:
        rows = [
            ("person", "rectangle", [[20, 10], [80.5, 90]], 0, {}),
            (JOINTS[0], "point", [POINTS[0][:2]], 0, {"occluded": False}),
            (JOINTS[1], "point", [POINTS[1][:2]], 0, {"occluded": True}),
            (HELMET, "polygon", [[120, 10], [160, 10], [160, 40]], None, {"ignore": False}),
            (HELMET, "rectangle", [[170, 50], [190, 70]], None, {}),
        ]
        shapes = [dict(zip(("label", "shape_type", "points", "group_id", "flags"), row, strict=True)) for row in rows]
        size = {"imageWidth": 200, "imageHeight": 100}
        put(folder / f"train/{stem}.json", {"shapes": shapes, "imagePath": f"{stem}.jpg", "imageData": None} | size)


def voc(folder):
    photos(folder / "JPEGImages")
    box = "  <bndbox><xmin>{}</xmin><ymin>11</ymin><xmax>{}</xmax><ymax>90</ymax></bndbox>\n"
    objects = "".join(
        f" <object>\n  <name>{name}</name>\n  <difficult>0</difficult>\n{box.format(*sides)} </object>\n"
        for name, sides in (("person", (21, 80.5)), (HELMET, (121, 160)))
    )
    for stem in STEMS:
        head = f" <filename>{stem}.jpg</filename>\n <size><width>200</width><height>100</height></size>\n"
        put(folder / f"Annotations/{stem}.xml", f"<annotation>\n{head}{objects}</annotation>")
    put(folder / "ImageSets/Main/val.txt", STEMS[0])


def yolo(folder):
    for split, stem in zip(("train", "val"), STEMS, strict=True):
        photos(folder / "images" / split, [stem])
        rows = "0 0.25 0.5 0.3 0.8 0.15 0.25 2 0.2 0.5 1 0 0 0\n1 0.7 0.25 0.2 0.3 0 0 0 0 0 0 0 0 0"
        put(folder / f"labels/{split}/{stem}.txt", rows)
    joints = f"kpt_shape: [3, 3]\nkpt_names: [{', '.join(JOINTS)}]"
    put(folder / "data.yaml", f"train: images/train\nval: images/val\nnames:\n  0: 'no'\n  1: {HELMET}\n{joints}")


def yolo_without_yaml(folder):
    for split, stem in zip(("train", "val"), STEMS, strict=True):
        photos(folder / split, [stem])
        put(folder / f"{split}/{stem}.txt", "0 0.25 0.5 0.3 0.8\n1 0.7 0.25 0.2 0.3")
    put(folder / "classes.txt", f"person\n{HELMET}")


def mpii(folder):
    photos(folder / "images")
    record = {"center": [101, 51], "scale": 0.4, "joints": [[11.5, 21]] * 16, "joints_vis": [0] + [1] * 15}
    put(folder / "annot/valid.json", [{"image": f"{stem}.jpg"} | record for stem in STEMS])
    scipy.io.savemat(folder / "annot/gt_valid.mat", {"headboxes_src": np.arange(8.0).reshape(2, 2, 2)})


def doh50k(folder):
    photos(folder / "images")
    record = {"bbox": [[5, 6], [70.5, 90]], "lsp_joints_2d": [[10, 20]] * 14}
    put(folder / "annots.json", {str(i): {"img_path": f"images/{s}.jpg"} | record for i, s in enumerate(STEMS)})
    put(folder / "hidden_joints.json", {"0": [1] + [0] * 13, "1": [0] * 14})


def lsp(folder):
    photos(folder / "images")
    joints = np.arange(84.0).reshape(14, 3, 2)
    joints[:, 2] = 1
    scipy.io.savemat(folder / "joints.mat", {"joints": joints})


def egohands(folder):
    photos(folder / "CARDS")
    polygons = np.empty((1, 2), [(name, object) for name in ("myleft", "myright", "yourleft", "yourright")])
    for i in range(2):
        polygons[0, i] = (np.array([[10.0, 10], [50 + i, 10], [50, 60]]), *[np.zeros((0, 0))] * 3)
    scipy.io.savemat(folder / "CARDS/polygons.mat", {"polygons": polygons})


def masks(folder):
    photos(folder / "images")
    (folder / "masks").mkdir()
    for i, stem in enumerate(STEMS):
        mask = Image.new("L", (200, 100))
        mask.paste(255, (16, 16, 48 + 8 * i, 64))
        mask.save(folder / f"masks/{stem}.png")


def npz(folder):
    content = dict(np.load(write_actions(folder / "clips.npz", count=1)))
    names = np.array(["ordinary", "tombé"])
    changes = {"labels": names, "class_names": names, "splits": np.array(["train", "val"])}
    np.savez(folder / "clips.npz", **content | changes | {"scores": content["scores"] * 0.25})


def pyskl(folder):
    joints = np.arange(170.0).reshape(1, 5, 17, 2)
    records = [
        {"frame_dir": stem, "label": i, "keypoint": joints + i, "keypoint_score": np.ones((1, 5, 17))}
        for i, stem in enumerate(STEMS)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    content = {"split": {"train": [STEMS[0]], "val": [STEMS[1]]}, "annotations": records}
    (folder / "clips.pkl").write_bytes(pickle.dumps(content))


SETS = {
    write.__name__: write
    for write in (coco, labelme, voc, yolo, yolo_without_yaml, mpii, doh50k, lsp, egohands, masks, npz, pyskl)
}


def rounded(values):
    return np.asarray(values, float).round(2).tolist()


def meaning(form, folder):
    """All that training would take from a set, apart from how its files are called."""
    if form in ("npz", "pyskl"):
        found = read_clips(folder)
        return found.class_names, [(c.name, c.label, c.split, *map(rounded, c.motion)) for c in found.clips]
    found, images = read_annotations(folder), {}
    for sample in found:
        sample.check_image()
        fields = {name: rounded(tensor) for name, tensor in sample.instances.tensors().items()}
        fields["labels"] = [found.class_names[i] for i in sample.instances.labels]
        drawn = sample.instances.masks
        fields["masks"] = None if drawn is None else drawn.sum((1, 2)).tolist()
        images[name_key(Path(sample.image_path).stem)] = fields | {"split": sample.split}
    return sorted(found.class_names), found.skeleton, len(found), images
