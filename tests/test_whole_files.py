"""However a write ends, a file under its final name is the old one or the new one."""

import shutil
from pathlib import Path

import pytest
import torch
from lightning.pytorch.plugins import TorchCheckpointIO
from PIL import Image

import poseseg
from poseseg import STGCN, ActionDataModule
from poseseg.data import read_clips, write_clips
from poseseg.files import empty_folder, replacing
from poseseg.media import save_image
from tests.figures import random_people, write_actions


def test_a_weights_folder_opens_before_and_after_every_rename(monkeypatch):
    STGCN("small", class_names=["old"]).save_pretrained("mine")
    states, rename = [], Path.replace

    def copy_and_rename(source, target):
        states.append(Path(shutil.copytree("mine", f"killed_{len(states)}")))
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_and_rename)
        STGCN("small", class_names=["new", "other"]).save_pretrained("mine")
    assert [poseseg.load(state).class_names[0] for state in (*states, "mine")] == ["old", "old", "new", "new", "new"]
    STGCN("small", class_names=["next"]).save_pretrained(states[-1])
    assert poseseg.load(states[-1]).class_names == ["next"]
    assert sorted(path.name for path in Path("mine").iterdir()) == ["README.md", "config.json", "model.safetensors"]


def test_a_checkpoint_grows_beside_its_place_under_a_name_that_is_no_checkpoints(trainer, monkeypatch):
    (fitter := trainer()).fit(
        STGCN("small", class_names=["ordinary", "falling"]), ActionDataModule(write_actions(Path("a.npz")))
    )
    fitter.save_checkpoint("run/last.ckpt")
    before, seen = Path("run/last.ckpt").read_bytes(), []

    def fill_the_disk(checkpoint, stream):
        stream.write(b"half")
        seen.extend(sorted(path.suffix for path in Path("run").iterdir()))
        raise OSError("No space left")

    monkeypatch.setattr(torch, "save", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        fitter.save_checkpoint("run/last.ckpt")
    assert seen == [".ckpt", ".partial"]
    assert [path.read_bytes() for path in Path("run").iterdir()] == [before]


def test_a_users_own_checkpoint_plugin_stays(trainer):
    mine = type("Mine", (TorchCheckpointIO,), {})()
    scorer = trainer(plugins=[mine])
    scorer.validate(STGCN("small", class_names=["ordinary", "falling"]), ActionDataModule(write_actions(Path("a.npz"))))
    assert scorer.strategy.checkpoint_io is mine


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.json", lambda path: random_people(1).save_json(path)),
        ("a.png", lambda path: random_people(1).with_fields(masks=torch.ones(1, 4, 4, dtype=bool)).save_mask(path)),
        ("a.jpg", lambda path: save_image(Image.new("RGB", (4, 4)), path)),
        ("a.npz", lambda path: write_clips(read_clips("source.npz"), path)),
    ],
)
def test_an_output_is_untouched_until_its_rename(name, write, monkeypatch):
    write_actions(Path("source.npz"))
    (path := empty_folder("out") / name).write_text("old")

    def interrupt(*paths):
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_a_file_that_appears_meanwhile_can_be_kept_and_leftovers_block_no_folder():
    def write_while_a_person_saves():
        with replacing("out/a.json", overwrite=False) as temporary:
            temporary.write_text("the model's")
            assert empty_folder("out").is_dir()
            Path("out/a.json").write_text("a person's")

    with pytest.raises(FileExistsError, match="not overwritten: "):
        write_while_a_person_saves()
    assert [file.read_text() for file in Path("out").iterdir()] == ["a person's"]
