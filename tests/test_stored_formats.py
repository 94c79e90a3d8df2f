"""The files in fixtures/ are of format version 1, and must open for ever. Never write them again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import poseseg
from poseseg.cli import main
from poseseg.errors import WeightsError
from tests.figures import figure_at, write_actions
from tests.fuzzing import FIXTURES

CHECKPOINT = FIXTURES / "checkpoint_v1.ckpt"


@pytest.mark.parametrize("name", ["weights_v1", CHECKPOINT.name])
def test_they_open_and_predict_as_when_they_were_written(name):
    model, expected = poseseg.load(FIXTURES / name), json.loads((FIXTURES / "expected.json").read_bytes())[name]
    for falls_at, probabilities in zip((np.inf, 0.8), expected, strict=True):
        joints = np.stack([figure_at(frame / 30, falls_at) for frame in range(60)])
        assert model.predict(joints).probabilities == pytest.approx(probabilities, abs=1e-4)


def test_the_checkpoint_resumes_with_its_steps_and_its_optimizer():
    data = ["--data", str(write_actions(Path("clips.npz"))), "--data.batch_size=4"]
    assert (
        main(["fit", *data, f"--ckpt_path={CHECKPOINT}", "--trainer.max_epochs=31", "--trainer.accelerator=cpu"]) == 0
    )
    (file,) = Path().rglob("epoch=30-step=62.ckpt")
    steps = {int(state["step"]) for state in torch.load(file)["optimizer_states"][0]["state"].values()}
    assert steps == {62, 2}  # most blocks were frozen until now


@pytest.mark.parametrize("damage", ["half", "one bit of a tensor"])
def test_a_damaged_checkpoint_neither_opens_nor_resumes(damage, trainer):
    content = bytearray(CHECKPOINT.read_bytes())
    largest = max(torch.load(CHECKPOINT)["state_dict"].values(), key=torch.numel)
    content[content.index(largest.numpy().tobytes()) + 1] ^= 1
    Path("bad.ckpt").write_bytes(content[: len(content) // 2] if damage == "half" else content)
    with pytest.raises(WeightsError, match=r"bad\.ckpt is damaged"):
        poseseg.load("bad.ckpt")
    data = poseseg.ActionDataModule(write_actions(Path("clips.npz")))
    with pytest.raises(WeightsError, match=r"bad\.ckpt is damaged"):
        trainer().fit(poseseg.load(CHECKPOINT), datamodule=data, ckpt_path="bad.ckpt")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_that_notepad_saved_opens(encoding):
    config = Path(shutil.copytree(FIXTURES / "weights_v1", "mine"), "config.json")
    config.write_text(config.read_text(), encoding, newline="\r\n")
    assert poseseg.load("mine").class_names == ["ordinary", "falling"]
