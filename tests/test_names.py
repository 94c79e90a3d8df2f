"""Names of classes, joints and files are text: never a path, markup, mathematics or a formula."""

import csv
import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import poseseg
from poseseg.cli import main
from poseseg.data import read_annotations, read_clips, write_clips
from poseseg.drawing.charts import Span, draw_confusion, draw_timeline
from tests.figures import photo, save, write_actions

NAMES = [
    "../../up",
    "[/red]",
    "[bold]a",
    ":smile:",
    r"$\frac$",
    "_quiet",
    "<img src=x>",
    '=1+1,"a"',
    "```",
    "no",
    "{0}%s",
]


def labelled(folder, stems=("a",)):
    shapes = [
        {"label": name, "shape_type": "rectangle", "points": [[i, 0], [i + 9, 9]]} for i, name in enumerate(NAMES)
    ]
    for stem in stems:
        save(photo(folder / f"{stem}.jpg").with_suffix(".json"), shapes=shapes, imagePath=f"{stem}.jpg")
    return folder


@pytest.mark.parametrize("form", ["coco", "labelme", "yolo"])
def test_inspect_prints_them_and_converts_them_inside_its_folder(form, capsys):
    stems = ["[red]a.b", "$x$ {0}%s", "=1+1", "é#&"]
    assert main(["inspect", str(labelled(Path("[a]"), stems)), "--convert", form, "deep/er/out"]) == 0
    printed = capsys.readouterr().out
    assert all(f"│ {name} " in printed for name in NAMES)
    found = read_annotations("deep/er/out")
    assert (found.class_names, {sample.image_path.stem for sample in found}) == (sorted(NAMES), set(stems))
    assert {path.parent for path in Path().rglob("*") if not {"[a]", "out"} & set(path.parts)} == {Path(), Path("deep")}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_file_name_that_is_not_utf8_is_drawn_and_saved():
    name = os.fsdecode("工地".encode("gbk"))
    Path("set").mkdir()
    photo(Path("a.jpg")).rename(f"set/{name}.jpg")
    save(Path(f"set/{name}.json"), shapes=[], imagePath="工地.jpg")
    inspection = poseseg.data.inspect_annotations("set")
    assert inspection.sheet().size == (320, 320)
    (sample,) = inspection.sound
    assert json.loads(sample.instances.with_fields(image_path=sample.image_path).to_json())["image"] == f"{name}.jpg"


def test_charts_show_them_as_they_are(monkeypatch):
    shown, save_figure = [], Figure.savefig

    def record(figure, *arguments, **options):
        save_figure(figure, *arguments, **options)
        shown.append({text.get_text() for text in figure.findobj(Text) if not text.get_parse_math()})

    monkeypatch.setattr(Figure, "savefig", record)
    draw_confusion(np.eye(len(NAMES), dtype=int), NAMES)
    draw_timeline([Span(i, name, 0, 1) for i, name in enumerate(NAMES)], [(0.5, 1)])
    assert [set(NAMES) - texts for texts in shown] == [set(), set()]


def test_a_notebook_gets_a_picture_and_no_html():
    (sample,) = read_annotations(labelled(Path("set")))
    objects = sample.instances.with_fields(image_path=sample.image_path)
    assert objects._repr_png_().startswith(b"\x89PNG")
    assert [name for name in dir(objects) if name.startswith("_repr_")] == ["_repr_png_"]


def test_they_survive_training_its_csv_log_the_card_and_the_score_table(capsys):
    found = read_clips(write_actions(Path("clips.npz"), count=1))
    clips = [replace(found.clips[0], label=name, split=split) for name in NAMES for split in ("train", "val")]
    write_clips(replace(found, clips=clips, class_names=NAMES), "clips.npz")
    options = ["--data=clips.npz", "--trainer.accelerator=cpu"]
    logger = '--trainer.logger={"class_path": "CSVLogger", "init_args": {"save_dir": "log"}}'
    assert main(["fit", "--model=stgcn_s", *options, logger, "--trainer.max_epochs=1", "--output=mine"]) == 0
    assert poseseg.load("mine").class_names == NAMES
    with next(Path("log").rglob("metrics.csv")).open(newline="") as file:
        header = next(csv.reader(file))
    assert {f"val/F1/{name}" for name in NAMES} <= set(header)
    assert not [cell for cell in header if cell[0] in "=+-@"]
    card = Path("mine/README.md").read_text(encoding="utf-8")
    blocks = card.split("\n```")
    assert [i % 2 for i, block in enumerate(blocks) if "<img" in block] == [1]
    capsys.readouterr()
    assert main(["validate", "--model=mine", *options]) == 0
    printed = capsys.readouterr().out
    assert all(f"│ {name} " in printed for name in NAMES)


def test_lightning_prints_them_in_its_table_of_scores(trainer, capsys):
    data = poseseg.DetectionDataModule(labelled(Path("set"), "abcde"))
    trainer().validate(poseseg.YOLOv5Swin("tiny", class_names=NAMES, image_size=64), data)
    printed = capsys.readouterr().out
    assert all(f"val/AP50/{name}" in printed for name in ("[/red]", "[bold]a"))
