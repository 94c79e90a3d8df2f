"""Seeded damage to every kind of file that poseseg reads. It must give a result or one of poseseg's own errors.

python -m tests.fuzzing ROUNDS [KIND ...] runs it under a memory cap, and prints each other error.
"""

import base64
import io
import json
import pickle
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import poseseg
from poseseg import Instances
from poseseg.data import read_annotations, read_clips
from poseseg.errors import DataError, WeightsError
from poseseg.media import image_size, read_image
from poseseg.media.video import read_frames
from poseseg.structures.outlines import run_lengths
from poseseg.zoo.foreign import read_foreign
from poseseg.zoo.stored import open_stored
from tests.clean_sets import SETS, put
from tests.figures import write_video

FIXTURES = Path(__file__).parent / "fixtures"
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    2,
    0.5,
    10**9,
    10**30,
    1e308,
    float("nan"),
    "",
    "x",
    "\0",
    "\ud800",
    "a" * 300,
    "../..",
]
ODD_VALUES += [[], [[]], [None], [1, 2], ["x"], {}, {"id": 1}, [{}]]
ODD_WORDS = [b"", b"-1", b"1e999", b"nan", b"999999999999", b"null", b"[]", b"{}", b"[[a]]", b"&a [*a]", b"\xff", b"\0"]
ODD_WORDS += [b"<a/>", b"/", b"\n", b"a" * 300]


def cap_memory(spare=2**30):
    """Allow this process only so many more bytes than it has."""
    import resource

    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + spare, used + spare))


def damaged_bytes(content, generator):
    start = generator.randrange(len(content) if generator.random() < 0.6 else min(len(content), 400))
    return generator.choice(
        [
            content[:start],
            content[:start] + bytes([content[start] ^ 1 << generator.randrange(8)]) + content[start + 1 :],
            content[:start] + generator.randbytes(1) + content[start + 1 :],
            content[:start] + b"\xff\xff\xff\x7f" + content[start + 4 :],
            content[:start] + content[start + generator.randrange(1, 20) :],
            content[:start] + content[generator.randrange(len(content)) :],
        ]
    )


def damaged_word(content, generator):
    word = generator.choice(list(re.finditer(rb"[\w.]+|\[.*?\]", content)))
    return content[: word.start()] + generator.choice(ODD_WORDS) + content[word.end() :]


def damaged_tree(value, generator, depth=0):
    """With one value, at any depth, replaced or removed."""
    if isinstance(value, np.ndarray) and generator.random() < 0.7:
        return generator.choice([value[None], value.ravel(), value.ravel()[:0], value.T, value.astype(str)])
    if not isinstance(value, dict | list) or not value or generator.random() < 0.02 + 0.15 * bool(depth):
        return generator.choice(ODD_VALUES)
    key, value = generator.choice(list(value) if isinstance(value, dict) else range(len(value))), value.copy()
    if generator.random() < 0.1:
        del value[key]
    else:
        value[key] = damaged_tree(value[key], generator, depth + 1)
    return value


def damaged(file, content, generator):
    if generator.random() < 0.3:
        return damaged_bytes(content, generator)
    stream = io.BytesIO()
    match file.suffix:
        case ".json":
            return json.dumps(damaged_tree(json.loads(content), generator)).encode()
        case ".pkl":
            return pickle.dumps(damaged_tree(pickle.loads(content), generator), generator.choice([2, 4, 5]))
        case ".npz":
            arrays = damaged_tree(dict(np.load(io.BytesIO(content))), generator)
            np.savez(stream, **arrays if isinstance(arrays, dict) else {})
        case ".ckpt":
            checkpoint = torch.load(io.BytesIO(content), weights_only=True)
            torch.save(damaged_tree({key: checkpoint[key] for key in ("poseseg", "state_dict")}, generator), stream)
        case ".txt" | ".xml" | ".yaml":
            return damaged_word(content, generator)
    return stream.getvalue() or damaged_bytes(content, generator)


def use_labels(folder):
    for sample in read_annotations(folder):
        sample.check_image()
        assert all(tensor.isfinite().all() for tensor in sample.instances.tensors().values())
        assert sample.instances.masks is None or len(sample.instances.masks) == len(sample.instances)


def with_masks_and_skeleton(form):
    """The fields that the clean set lacks: run lengths or a mask shape, and a whole skeleton."""

    def write(folder):
        SETS[form](folder)
        content = json.loads((file := min(folder.rglob("*.json"))).read_bytes())
        skeleton = poseseg.Skeleton(["tête", "l_hand", "r_hand"]).to_dict()
        if form == "coco":
            content["annotations"][1]["segmentation"] = run_lengths(np.eye(100, 200))
            content["annotations"][3]["segmentation"] = {"size": [100, 200], "counts": [50, 50, 19900]}
            content["categories"][0] |= {key: skeleton[key] for key in ("sigmas", "flip")}
        else:
            Image.new("L", (5, 5), 1).save(png := io.BytesIO(), "PNG")
            mask = {
                "label": "a",
                "shape_type": "mask",
                "mask": base64.b64encode(png.getvalue()).decode(),
                "group_id": 5,
            }
            content["shapes"] += [mask | {"points": [[x, 1], [x + 4, 5]]} for x in (1, 9)]
            content["poseseg"] = {"skeleton": skeleton, "class_names": ["person"], "video": "a"}
        put(file, content)

    return write


def write_results(folder):
    SETS["voc"](folder)
    Instances(boxes=torch.ones(1, 4), scores=torch.ones(1)).save_json(folder / "a.pred.json")
    put(folder / "results.json", [{"image_id": 1, "category_id": 1, "keypoints": [1, 2, 1], "score": 1}])


def write_images(folder):
    (exif := Image.Exif())[0x0112] = 6
    for suffix in ("jpg", "png", "webp", "bmp", "tif", "gif", "ppm"):
        Image.radial_gradient("L").resize((24, 16)).convert("RGB").save(folder / f"a.{suffix}", exif=exif)


def copied(*names):
    return lambda folder: [(folder / Path(name).name).write_bytes((FIXTURES / name).read_bytes()) for name in names]


def write_foreign(folder):
    for name, is_zip in (("new.pth", True), ("old.pth", False)):
        torch.save({"state_dict": {"a": torch.ones(3)}}, folder / name, _use_new_zipfile_serialization=is_zip)


def of_folder(read):
    return lambda file, folder: read(folder)


WEIGHTS = copied("weights_v1/config.json", "weights_v1/model.safetensors")
LABEL_FILES = r"\.(?!jpg)"
# How to write the files, which of them to damage, and how to read them.
KINDS = {form: (write, LABEL_FILES, of_folder(use_labels)) for form, write in SETS.items()} | {
    **{form: (with_masks_and_skeleton(form), LABEL_FILES, of_folder(use_labels)) for form in ("coco", "labelme")},
    **{form: (SETS[form], "", of_folder(read_clips)) for form in ("npz", "pyskl")},
    "results": (write_results, "json", of_folder(use_labels)),
    "images": (write_images, "", lambda file, folder: (image_size(file), read_image(file))),
    "video": (
        lambda folder: write_video(folder / "a.mp4", np.zeros((3, 16, 16, 3), np.uint8), [0, 0.1, 0.2]),
        "",
        lambda file, folder: list(read_frames(file)),
    ),
    "weights": (WEIGHTS, "json", of_folder(poseseg.load)),
    "checkpoint": (copied("checkpoint_v1.ckpt"), "", lambda file, folder: open_stored(file)),
    "foreign": (write_foreign, "", lambda file, folder: read_foreign(file)),
}


def fuzz(kind, rounds, folder):
    """How often it was read and refused, each other error, and the longest time of one read in CPU seconds."""
    (write, pattern, read), generator = KINDS[kind], random.Random(kind)
    write(folder)
    files = [file for file in sorted(folder.rglob("*.*")) if re.search(pattern, file.name)]
    outcomes, longest = Counter(), 0
    for _ in range(rounds):
        intact = (file := generator.choice(files)).read_bytes()
        file.write_bytes(damaged(file, intact, generator))
        start = time.process_time()
        try:
            read(file, folder)
            outcomes["read"] += 1
        except (DataError, WeightsError) as error:
            outcomes["refused by the memory cap" if isinstance(error.__cause__, MemoryError) else "refused"] += 1
        except Exception as error:
            place = [frame for frame in traceback.extract_tb(error.__traceback__) if "poseseg/" in frame.filename][-1:]
            outcomes[f"{type(error).__name__} {[(f.name, f.lineno) for f in place]} {str(error)[:50]!r}"] += 1
        longest = max(longest, time.process_time() - start)
        file.write_bytes(intact)
    return outcomes, longest


if __name__ == "__main__":
    poseseg.load(FIXTURES / "weights_v1")
    cap_memory()
    warnings.simplefilter("ignore")
    for kind in sys.argv[2:] or KINDS:
        with tempfile.TemporaryDirectory() as folder:
            outcomes, longest = fuzz(kind, int(sys.argv[1]), Path(folder))
        print(json.dumps({"kind": kind, "outcomes": outcomes, "longest": round(longest, 2)}), flush=True)
