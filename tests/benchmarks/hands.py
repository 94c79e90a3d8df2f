"""Accuracy, false masks, time and memory of a hand model that `examples/train_hands.py` trained.

python tests/benchmarks/hands.py WEIGHTS EGOHANDS SCENES_WITHOUT_PEOPLE
"""

import resource
import sys
import time

import cv2

import poseseg
from poseseg.media import read_image
from poseseg.metrics import MaskScores

weights, labels, scenes = sys.argv[1:]
model, data = poseseg.load(weights), poseseg.HandDataModule(labels)
in_network = []
model.network.register_forward_pre_hook(lambda *_: in_network.append(-time.perf_counter()))
model.network.register_forward_hook(lambda *_: in_network.append(time.perf_counter()))
modes = [{"looks": 2}, {"looks": 1}] if "close_ups" in model.hparams else [{}]

large = cv2.resize(read_image(data.val_set[0].image_path), (4000, 3000))
for options in modes:
    start, hands = time.perf_counter(), model.predict(large, **options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(options, f"12 megapixels: {len(hands)} hands, {time.perf_counter() - start:.2f} s, peak {peak:.2f} GB")

for options in modes:
    for title, samples in (("held-out video", data.val_set), ("held-out frames", data.train_set[11::12])):
        metric, spent = MaskScores(), 0
        in_network.clear()
        for sample in samples:
            image, start = read_image(sample.image_path), time.perf_counter()
            hands = model.predict(image, **options)
            spent += time.perf_counter() - start
            metric.update([hands], [sample.instances])
        scores = {name: round(float(value), 3) for name, value in metric.compute().items()}
        print(
            options, title, scores, f"{1000 * spent / len(samples):.0f} ms, {spent / sum(in_network):.2f}x the network"
        )
    masked = [len(hands) > 0 for hands in model.predict_each(scenes, **options)]
    print(options, f"scenes with a mask: {sum(masked)} of {len(masked)}")
