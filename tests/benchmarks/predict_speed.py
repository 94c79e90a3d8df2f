"""Milliseconds from file to result, for each image model of the zoo.

python tests/benchmarks/predict_speed.py PHOTOS
"""

import sys
import time

import poseseg
from poseseg.media import find_images

photos = find_images(sys.argv[1])[:60]
for name in ("yolov5t_swin", "yolopose_s", "ghrcpn_s"):
    model = poseseg.load(name)
    model.predict(photos[0])
    start = time.perf_counter()
    found = sum(len(model.predict(photo)) for photo in photos)
    print(
        f"{name}: {1000 * (time.perf_counter() - start) / len(photos):.0f} ms, {found / len(photos):.1f} people a photo"
    )
