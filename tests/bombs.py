"""Small files that declare, unpack or refer to far more than they hold.

python -m tests.bombs reads each under a memory cap, and prints its error and the CPU seconds that it took.
"""

import io
import json
import os
import pickle
import struct
import tempfile
import time
import warnings
import zipfile
import zlib
from pathlib import Path

import numpy as np
import scipy.io
import torch

import poseseg
from poseseg import limits
from poseseg.cli.lightning_cli import ZooCLI
from poseseg.data import read_clips
from poseseg.media import read_image
from tests.changes import each, entries, parsed, sub, text
from tests.clean_sets import SETS, put
from tests.fuzzing import WEIGHTS, cap_memory, use_labels

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
ENTITIES = '<!ENTITY e0 "x">' + "".join(f'<!ENTITY e{i + 1} "&e{i};&e{i};">' for i in range(40))
DEEP_JSON, DEEP_YAML = "[" * 200_000 + "]" * 200_000, "\n" + "- " * 200_000


def labels(form, change):
    def read(folder):
        SETS[form](folder)
        change(folder)
        use_labels(folder)

    return read


def grown(pattern, size):
    """A sparse file, which takes no room on disk."""
    return each(pattern, lambda file: os.truncate(file, size + 1))


def recipe(content):
    return lambda folder: ZooCLI("fit", ["-c", str(put(folder / "a.yaml", content))], {})


def outline(segmentation):
    return labels("coco", entries("annotations", lambda record: {"segmentation": segmentation}))


def written(name, content, read):
    def write_and_read(folder):
        (folder / name).write_bytes(content())
        read(folder / name)

    return write_and_read


def archive(content, declared=None):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("times.npy", content)
        zipped.filelist[0].file_size = declared or len(content)
    return stream.getvalue()


def hollow_array():
    np.save(stream := io.BytesIO(), np.zeros((10**10, 0)))
    return archive(stream.getvalue())


def png_of_a_gigapixel():
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", 32_000, 32_000, 8, 2, 0, 0, 0), b"IDAT")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + zlib.crc32(c).to_bytes(4) for c in chunks
    )


def doubled(times=40):
    value = [0.0]
    for _ in range(times):
        value = [value, value]
    return value


def huge_cells(file):
    scipy.io.savemat(file, {"joints": np.array([1, "a"], object)})
    content = file.read_bytes()
    file.write_bytes(content[:160] + struct.pack("<ii", 30_000, 30_000) + content[168:])


def packed_zeros(file):
    packer = zlib.compressobj(1)
    data = b"".join(packer.compress(bytes(10**7)) for _ in range(limits.MAX_MATLAB_BYTES // 10**7 + 1)) + packer.flush()
    file.write_bytes(file.read_bytes()[:128] + struct.pack("<II", 15, len(data)) + data)


def arguments(**changes):
    def read(folder):
        WEIGHTS(folder)
        parsed(lambda config: config["arguments"].update(changes))(folder)
        poseseg.load(folder)

    return read


def checkpoint_of_references(folder):
    torch.save(
        {"poseseg": {"format_version": 1, "model": "STGCN", "arguments": {"preset": doubled()}}}, folder / "a.ckpt"
    )
    poseseg.load(folder / "a.ckpt")


# How to write and read each, and what its error says.
BOMBS = {
    "image pixels": (written("a.png", png_of_a_gigapixel, read_image), "limit of 150 megapixels"),
    "JSON size": (labels("coco", grown("*.json", limits.MAX_JSON_BYTES)), "limit of 4000 MB"),
    "text size": (labels("yolo", grown("*.txt", limits.MAX_TEXT_BYTES)), "limit of 256 MB"),
    "YAML size": (labels("yolo", grown("*.yaml", limits.MAX_MARKUP_BYTES)), "limit of 16 MB"),
    "XML size": (labels("voc", grown("*.xml", limits.MAX_MARKUP_BYTES)), "limit of 16 MB"),
    "MATLAB size": (labels("lsp", grown("*.mat", limits.MAX_MATLAB_BYTES)), "limit of 256 MB"),
    "JSON nesting": (labels("coco", text("*.json", lambda content: DEEP_JSON)), "limit of 50 levels"),
    "YAML nesting": (labels("yolo", text("*.yaml", f"a: {DEEP_YAML}\n".__add__)), "limit of 50 levels"),
    "YAML aliases": (labels("yolo", text("*.yaml", ALIASES.__add__)), "limit of 500000 values"),
    "YAML that holds itself": (labels("yolo", text("*.yaml", "a: &a [*a]\n".__add__)), "limit of 50 levels"),
    "recipe nesting": (recipe(f"model: {DEEP_YAML}"), "limit of 50 levels"),
    "recipe aliases": (recipe(ALIASES), "limit of 500000 values"),
    "XML entities": (
        labels("voc", text("*.xml", lambda xml: f"<!DOCTYPE a [{ENTITIES}]>{xml.replace('person', '&e40;')}")),
        "declares entities",
    ),
    "YOLO classes": (labels("yolo", sub("*.yaml", "names:\n", "nc: 1000000000\nother:\n")), "limit of 100000"),
    "YOLO joints": (labels("yolo", sub("*.yaml", r"\[3,", "[1000000000,")), "limit of 2000 joints"),
    "COCO image size": (labels("coco", sub("*.json", '"width": 200', '"width": 2000000000')), "150 megapixels"),
    "Labelme image size": (labels("labelme", sub("*.json", ": 200", ": 2000000000")), "150 megapixels"),
    "run lengths' size": (outline({"size": [10**5, 10**5], "counts": [10**10]}), "150 megapixels"),
    "run lengths beyond the mask": (outline({"size": [100, 200], "counts": "0oooo?"}), "do not add up"),
    "run lengths short of the mask": (outline({"size": [100, 200], "counts": "05"}), "do not add up"),
    "polygon length": (outline([[-800, -800, 800, 800] * 50_000]), "limit of 10000000 pixels"),
    "MATLAB cells": (labels("lsp", each("*.mat", huge_cells)), "declares the size"),
    "MATLAB compression": (labels("lsp", each("*.mat", packed_zeros)), "limit of 256 MB"),
    "npz compression": (written("a.npz", lambda: archive(b"0", 10**10), read_clips), "limit of 8 GB"),
    "npz rows of nothing": (written("a.npz", hollow_array, read_clips), "rows that hold nothing"),
    "pickle memo": (written("a.pkl", lambda: b"\x80\x02]r\xff\xff\xff\x7f.", read_clips), "more objects than it has"),
    "pickle length": (written("a.pkl", lambda: b"\x80\x05\x96" + struct.pack("<Q", 10**10), read_clips), "remain"),
    "pickle references": (written("a.pkl", lambda: pickle.dumps(doubled()), read_clips), "over the limit"),
    "pickle of one array": (written("a.pkl", lambda: pickle.dumps([np.zeros(10**6)] * 2000), read_clips), "of 8 GB"),
    "checkpoint compression": (written("a.ckpt", lambda: archive(b"0", 10**10), poseseg.load), "limit of 8 GB"),
    "checkpoint references": (checkpoint_of_references, "limit of 500000 values"),
    "a model's input size": (arguments(frames=10**9), "limit of 16384"),
    "a model's joints": (arguments(skeleton=[f"j{i}" for i in range(50_000)]), "limit of 2000"),
}

if __name__ == "__main__":
    poseseg.STGCN("small")
    cap_memory()
    warnings.simplefilter("ignore")
    for name, (read, _) in BOMBS.items():
        with tempfile.TemporaryDirectory() as folder:
            start, outcome = time.process_time(), "it was read"
            try:
                read(Path(folder))
            except Exception as error:
                outcome = f"{type(error).__name__}: {error}"
        print(json.dumps([name, outcome, round(time.process_time() - start, 2)]), flush=True)
