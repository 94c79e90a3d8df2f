"""Add a class from 30 clips a class, to weights that have never seen it, and score it on all held-out clips.

python tests/benchmarks/new_action.py CLIPS.npz

The default weights saw every class of the clips, so this first trains others without "running".
"""

import random
import runpy
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from poseseg.data import read_clips, write_clips

EXAMPLES = Path(__file__).parents[2] / "examples"
with_split = runpy.run_path(str(EXAMPLES / "train_stgcn.py"))["with_split"]


def run(script, *arguments):
    sys.argv = [script, *map(str, arguments)]
    runpy.run_path(str(EXAMPLES / script), run_name="__main__")


found = read_clips(sys.argv[1])
with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    others = [name for name in found.class_names if name != "running"]
    write_clips(
        replace(found, clips=[c for c in found.clips if c.label in others], class_names=others), folder / "a.npz"
    )
    run("train_stgcn.py", folder / "a.npz", folder / "base", "--minutes=3")

    renamed = {"no_fall": "ordinary", "crouching": "ordinary"}
    clips = [replace(with_split(clip), label=renamed.get(clip.label, clip.label)) for clip in found.clips]
    names, few = sorted({clip.label for clip in clips}), [clip for clip in clips if clip.split == "val"]
    for name in names:
        few += random.Random(0).sample([clip for clip in clips if (clip.label, clip.split) == (name, "train")], 30)
    write_clips(replace(found, clips=few, class_names=names), folder / "b.npz")
    run("add_action.py", folder / "b.npz", folder / "mine", "--weights", folder / "base")
