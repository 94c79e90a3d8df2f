"""What each runtime does to each model's score, with the default options of `predict`, which are those that are timed.

python tests/benchmarks/fast_accuracy.py DATA [NAME ...]
"""

import runpy
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import lightning as L

import poseseg
from poseseg.data import read_clips, write_clips
from poseseg.metrics import BoxScores, KeypointAP, MaskScores

DATA = Path(sys.argv[1])
LABELS = {"ghrcpn_s": "coco", "yolopose_s": "coco", "yolov5t_swin": "coco", "saccade_s": "egohands"}


def held_out_clips():
    with_split = runpy.run_path(Path(__file__).parents[2] / "examples/train_stgcn.py")["with_split"]
    found = read_clips(DATA / "skeletons/clips.npz")
    with tempfile.TemporaryDirectory() as folder:
        write_clips(replace(found, clips=[*map(with_split, found.clips)]), file := Path(folder, "clips.npz"))
        return poseseg.ActionDataModule(file, rename={"no_fall": "ordinary", "crouching": "ordinary"})


def score(model, data):
    if isinstance(data, poseseg.ActionDataModule):
        trainer = L.Trainer(logger=False, enable_progress_bar=False)
        return trainer.validate(model, data, verbose=False)[0]["val/F1"]
    if isinstance(data, poseseg.HandDataModule):
        metric, name = MaskScores(), "mIoU"
    else:
        metric, name = KeypointAP(model.skeleton) if model.skeleton else BoxScores(model.class_names), "AP"
    for sample in data.val_set:
        metric.update([model.predict(sample.image_path)], [sample.instances])
    return metric.compute()[name]


for name in sys.argv[2:] or poseseg.list_models():
    model = poseseg.load(name)
    data = model.datamodule_class(DATA / LABELS[name]) if name in LABELS else held_out_clips()
    for variant in (model, model.optimize("onnxruntime"), model.optimize("openvino")):
        print(f"{name:14} {variant.engine or 'plain'!s:22} {100 * score(variant, data):.2f}", flush=True)
