"""Fine-tune the default GHRCPN to LSP's 14 joints with default settings, and see what it learns and forgets."""

import argparse
import time

import lightning as L

from poseseg import GHRCPN, PoseDataModule
from poseseg.data import read_annotations
from poseseg.data.datasets import posed
from poseseg.metrics import PCK
from poseseg.structures import COCO, LSP


def pck(model, samples, skeleton):
    metric = PCK(skeleton)
    people = [sample.instances[posed(sample.instances)] for sample in samples]
    metric.update(model.predict([s.image_path for s in samples], boxes=[truth.boxes for truth in people]), people)
    return {name: round(float(value), 4) for name, value in metric.compute().items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lsp", help="the folder of LSP-extended")
    parser.add_argument("coco", help="a COCO keypoints file")
    parser.add_argument("--first", type=int, default=0, help="train on 500 photos from this one; score the next 500")
    options = parser.parse_args()
    L.seed_everything(0)
    coco, shared = read_annotations(options.coco), COCO.shared_with(LSP)
    before = pck(GHRCPN.from_pretrained(), coco, shared)["mean"]

    start = time.perf_counter()
    data = PoseDataModule(options.lsp, val_fraction=0)
    photos = data.train_set[options.first :]
    data.train_set, data.val_set = photos[:500], photos[500:1000]
    model = GHRCPN.from_pretrained(skeleton=data.skeleton)
    L.Trainer(max_epochs=20).fit(model, datamodule=data)
    print(f"minutes: {(time.perf_counter() - start) / 60:.1f}")
    print("PCK on LSP:", pck(model, data.val_set, LSP))
    print("PCK of the 12 shared joints on COCO:", before, "before,", pck(model, coco, shared)["mean"], "after")


if __name__ == "__main__":
    main()
