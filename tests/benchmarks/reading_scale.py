"""The CPU time of each reader for some annotations and for ten times as many, which should be at most elevenfold.

python -m tests.benchmarks.reading_scale [WORD ...] runs the cases whose names have a word.
"""

import gc
import json
import os
import pickle
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import scipy.io
from PIL import Image

from poseseg.data import read_annotations, read_clips
from poseseg.structures import COCO
from tests.clean_sets import put
from tests.figures import write_actions

JOINTS = [[5 + i, 9, 2] for i in range(17)]


def photos(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (64, 64)).save(first := folder / "0.jpg")
    for i in range(1, count):
        os.link(first, folder / f"{i}.jpg")


def coco(folder, images, each, classes=1):
    photos(folder, images)
    record = {"bbox": [1, 2, 30, 40], "keypoints": np.ravel(JOINTS).tolist(), "segmentation": [[1, 2, 30, 2, 30, 40]]}
    content = {
        "images": [{"id": i, "file_name": f"{i}.jpg", "width": 64, "height": 64} for i in range(images)],
        "annotations": [record | {"image_id": i % images, "category_id": i % classes} for i in range(images * each)],
        "categories": [{"id": i, "name": f"c{i}", "keypoints": COCO.joints} for i in range(classes)],
    }
    put(folder / "a.json", json.dumps(content))


def labelme(folder, images, each, boxes_grouped=True, points_grouped=True):
    photos(folder, images)
    shapes = []
    for i in range(each):
        box = {"label": "person", "shape_type": "rectangle", "points": [[30 * i, 0], [30 * i + 25, 20]]}
        shapes.append(box | {"group_id": i if boxes_grouped else None})
        for name, (x, y, _) in zip(COCO.joints, JOINTS, strict=True):
            point = {"label": name, "shape_type": "point", "points": [[30 * i + x, y]]}
            shapes.append(point | {"group_id": i if points_grouped else None})
    for i in range(images):
        put(folder / f"{i}.json", json.dumps({"shapes": shapes, "imagePath": f"{i}.jpg"}))


def voc(folder, images, each, videos=1):
    box = "<object><name>a</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></object>"
    for video in range(videos):
        photos(folder / f"images/v{video}", images)
        for i in range(images):
            put(folder / f"labels/v{video}/{i}.xml", f"<annotation>{box * each}</annotation>")


def yolo(folder, images, each):
    photos(folder / "images", images)
    for i in range(images):
        put(folder / f"labels/{i}.txt", "\n".join(f"0 {j / each} 0.5 0.2 0.2" + " 0.5 0.5 2" * 17 for j in range(each)))
    put(folder / "data.yaml", "train: images\nnames: [a]\nkpt_shape: [17, 3]")


def mpii(folder, count):
    photos(folder, count)
    record = {"center": [30, 30], "scale": 0.2, "joints": [[5, 9]] * 16, "joints_vis": [1] * 16}
    put(folder / "a.json", json.dumps([record | {"image": f"{i}.jpg"} for i in range(count)]))


def doh50k(folder, count):
    photos(folder, count)
    record = {"bbox": [[5, 6], [30, 40]], "lsp_joints_2d": [[10, 20]] * 14}
    put(folder / "annots.json", json.dumps({i: record | {"img_path": f"{i}.jpg"} for i in range(count)}))


def lsp(folder, count):
    photos(folder / "images", count)
    scipy.io.savemat(folder / "joints.mat", {"joints": np.full((14, 3, count), 9.0)})


def egohands(folder, count):
    photos(folder, count)
    polygons = np.empty((1, count), [(name, object) for name in ("myleft", "myright", "yourleft", "yourright")])
    for i in range(count):
        polygons[0, i] = (np.array([[10.0, 10], [50, 10], [50, 60]]),) * 4
    scipy.io.savemat(folder / "polygons.mat", {"polygons": polygons})


def masks(folder, count):
    photos(folder / "images", count)
    (folder / "masks").mkdir()
    for i in range(count):
        Image.fromarray(np.eye(64, dtype=bool)).save(folder / f"masks/{i}.png")


def pyskl(folder, count):
    records = [{"frame_dir": str(i), "label": i % 9, "keypoint": np.ones((1, 40, 17, 2))} for i in range(count)]
    (folder / "a.pkl").write_bytes(pickle.dumps(records))


# How to write a set of n annotations, and the smaller n.
CASES = {
    "COCO, more images": (lambda folder, n: coco(folder, n // 2, 2), 1000),
    "COCO, one crowded image": (lambda folder, n: coco(folder, 1, n), 1000),
    "COCO, more classes too": (lambda folder, n: coco(folder, n // 2, 2, n // 2), 1000),
    "Labelme, more images": (lambda folder, n: labelme(folder, n // 2, 2), 200),
    "Labelme, one crowded image": (lambda folder, n: labelme(folder, 1, n), 100),
    "Labelme, crowded, only points grouped": (lambda folder, n: labelme(folder, 1, n, False), 100),
    "Labelme, crowded, no groups": (lambda folder, n: labelme(folder, 1, n, False, False), 50),
    "VOC, more images": (lambda folder, n: voc(folder, n // 2, 2), 400),
    "VOC, one crowded image": (lambda folder, n: voc(folder, 1, n), 1000),
    "VOC, more folders with equal names": (lambda folder, n: voc(folder, 5, 1, n // 5), 200),
    "YOLO, more images": (lambda folder, n: yolo(folder, n // 2, 2), 400),
    "YOLO, one crowded image": (lambda folder, n: yolo(folder, 1, n), 1000),
    "MPII": (mpii, 500),
    "3DOH50K": (doh50k, 500),
    "LSP": (lsp, 500),
    "EgoHands": (egohands, 200),
    "Mask images": (masks, 200),
    "Clips, npz": (lambda folder, n: write_actions(folder / "a.npz", n // 2), 500),
    "Clips, pyskl": (pyskl, 500),
}


def seconds(read, folder, times=1):
    gc.collect()
    start = time.process_time()
    for _ in range(times):
        read(folder)
    return (time.process_time() - start) / times


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    worst = 0
    for name, (write, count) in CASES.items():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        read = read_clips if name.startswith("Clips") else read_annotations
        with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
            write(Path(small), count)
            write(Path(large), 10 * count)
            # In turns and for equally long, so that both sizes meet the same load.
            pairs = [(seconds(read, small, 10), seconds(read, large)) for _ in range(5)]
        few, many = (min(times) for times in zip(*pairs, strict=True))
        worst = max(worst, many / few)
        print(f"{name:40} {count:5}: {few:6.3f} s  {10 * count:6}: {many:6.3f} s  x{many / few:.1f}", flush=True)
    sys.exit(worst > 11)
