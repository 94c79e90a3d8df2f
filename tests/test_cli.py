import json
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

import poseseg
from poseseg.cli import VERBS, main
from poseseg.cli.demo import PHOTO
from poseseg.data import read_clips, write_clips
from tests.figures import write_actions, write_coco, write_egohands

EXAMPLES = Path(__file__).parents[1] / "examples"
BRIEF = [
    "--trainer.max_epochs=1",
    "--trainer.num_sanity_val_steps=0",
    "--trainer.accelerator=cpu",
    "--data.batch_size=2",
]


def test_help_answers_without_torch():
    verbs = [[], *([verb] for verb in VERBS if verb not in ("fit", "validate"))]
    code = f"""
import contextlib, sys
from poseseg.cli import main
for verb in {verbs}:
    with contextlib.suppress(SystemExit):
        main([*verb, "--help"])
sys.exit("torch" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stdout.count("usage:")) == (0, len(verbs))


def test_demo_and_models(capsys):
    assert main(["demo"]) == main(["models"]) == 0
    assert Image.open("poseseg_demo.jpg").size == (512, 512)
    assert all(name in capsys.readouterr().out for name in poseseg.list_models()[:1])


def test_predict_writes_results_and_a_heat_map():
    assert main(["predict", str(PHOTO.with_name("astro*.jpg")), "-m", "yolopose_s", "--activation"]) == 0
    assert len(json.loads(Path("predictions/astronaut.pred.json").read_text())["instances"][0]["keypoints"]) == 17
    assert Path("predictions/astronaut.activation.pred.jpg").is_file()


@pytest.mark.parametrize(
    "words",
    [["predict", "absent.jpg"], ["predict", str(PHOTO), "-m", "absent"], ["fit", "--data", "absent"], ["inspect", "."]],
)
def test_a_mistake_gives_a_message_and_no_traceback(words, capsys):
    assert main(words) == 1
    assert "error: " in capsys.readouterr().err


@pytest.mark.parametrize(
    "model",
    [
        ["--model.input_size=[64,64]"],
        ["--model", "yolopose_s", "--model.image_size=64"],
        ["--model=yolov5t_swin", "--model.image_size=64"],
        ["--model=HRNetPose", "--model.preset=w16_shallow", "--model.input_size=[64,64]", "--model.teacher=ghrcpn_s"],
    ],
)
def test_fit_resume_and_validate(model, tmp_path, capsys):
    data = ["--data", str(write_coco(tmp_path / "set", ["nose", "[red]tail"], (2, 2)))]
    assert main(["fit", *model, *data, *BRIEF, "--output", "mine"]) == 0
    skeleton = poseseg.load("mine").skeleton
    assert skeleton is None or skeleton.joints == ("nose", "[red]tail")
    (checkpoint,) = Path().rglob("*.ckpt")
    again = ["-c", "lightning_logs/version_0/config.yaml"] if "teacher" in model[-1] else data
    assert main(["fit", *again, f"--ckpt_path={checkpoint}", *BRIEF, "--trainer.max_epochs=2"]) == 0
    assert list(Path().rglob("epoch=1-step=2.ckpt"))
    capsys.readouterr()
    assert main(["validate", "--model", "mine", *data, "--output", "scores.json"]) == 0
    assert "darkened" in capsys.readouterr().out
    assert 0 <= json.loads(Path("scores.json").read_text())["AP"] <= 1


@pytest.mark.parametrize("recipe", sorted(EXAMPLES.glob("recipes/*.yaml")), ids=lambda path: path.stem)
def test_every_recipe_takes_a_step(recipe, tmp_path):
    small = ["--model.input_size=[64,64]", "--data.max_joints=17"]
    if "YOLO" in recipe.read_text().partition("class_path")[2][:40]:
        small = ["--model.image_size=64", "--data.mosaic.canvas=64"]
    data = write_coco(tmp_path / "set", counts=(2, 1))
    if recipe.stem.startswith("saccade"):
        small = ["--model.preset=small", "--data.batch_size=2"]
        data = write_egohands(tmp_path / "hands", 2, 2) if "egohands" in recipe.stem else data
    elif recipe.stem.startswith("stgcn"):
        small, data = ["--model.preset=small"], write_actions(tmp_path / "clips.npz")
    options = [*small, *BRIEF, "--trainer.enable_checkpointing=false", "--output", "mine"]
    assert main(["fit", "-c", str(recipe), "--data", str(data), *options]) == 0
    assert Path("mine/model.safetensors").is_file()


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ("train_yolo_pose.py", ["--minutes=0.02"]),
        (
            "distil_ghrcpn.py",
            ["--teacher_backbone=vit_tiny_patch16_224", "--teacher_crops=2", "--crops=2", "--batch_size=2"],
        ),
    ],
)
def test_the_scripts_behind_the_default_weights_run(script, options, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [script, str(write_coco(tmp_path / "set", counts=(2, 1))), "mine", *options])
    runpy.run_path(str(EXAMPLES / script), run_name="__main__")
    assert poseseg.load("mine").preset == "small"


@pytest.mark.parametrize("script", ["train_hands.py", "train_stgcn.py", "add_action.py"])
def test_the_scripts_for_hands_and_actions_run(script, tmp_path, figures, monkeypatch):
    if script == "train_hands.py":
        arguments = [write_egohands(tmp_path / "hands", 2, 2), figures / "val", "mine", "--minutes=0.01"]
    elif script == "add_action.py":
        arguments = [write_actions(tmp_path / "clips.npz"), "mine", "--steps=2"]
    else:
        found = read_clips(write_actions(tmp_path / "clips.npz", count=1))
        labels = ["no_fall", "crouching", "walking", "running", "falling"]
        clips = [replace(found.clips[0], name=name, label=label) for name in ("A1", "A41", "C_M_1") for label in labels]
        write_clips(replace(found, clips=clips, class_names=labels), "clips.npz")
        arguments = ["clips.npz", "mine", "--minutes=0.01"]
    monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
    runpy.run_path(str(EXAMPLES / script), run_name="__main__")
    assert poseseg.load("mine").preset == "small"
