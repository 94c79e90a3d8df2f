import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import lightning as L
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

import poseseg
from poseseg import DetectionDataModule, PoseDataModule, YOLOv5Swin
from poseseg.data import MosaicAugmentation, PoseAugmentation
from poseseg.errors import DataError, TrainingError
from poseseg.tasks.optimizers import Muon
from tests.figures import tiny_pose_model, write_coco

STILL = PoseAugmentation(0.1, 0, 0, 0, 0.05, 0, 0, 0, False)


def run_script(code):
    Path("script.py").write_text(code)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    result = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=280, env=environment)
    assert result.returncode == 0, result.stderr[-3000:]


def test_a_top_down_model_learns(tmp_path, trainer):
    data = PoseDataModule(write_coco(tmp_path / "set", ["a", "b"], (32, 8)), augmentation=STILL, batch_size=8)
    fitter = trainer(max_epochs=10, check_val_every_n_epoch=10)
    fitter.fit(tiny_pose_model(skeleton=data.skeleton, learning_rate=5e-3), datamodule=data)
    assert fitter.callback_metrics["val/PCK"] > 0.8


def test_a_detector_learns(tmp_path, trainer):
    mosaic = MosaicAugmentation(64, 0, scale=(0.9, 1.1), hsv=(0, 0, 0))
    data = DetectionDataModule(write_coco(tmp_path / "set", ["a"], (32, 8)), mosaic, batch_size=8)
    fitter = trainer(max_epochs=15, check_val_every_n_epoch=15)
    fitter.fit(YOLOv5Swin.from_pretrained(image_size=64, optimizer="adamw", average_weights=True), datamodule=data)
    assert fitter.callback_metrics["val/AP50"] > 0.8


def test_muon_fits_and_resumes():
    layer, x = torch.nn.Conv2d(4, 6, 3), torch.randn(16, 4, 5, 5)
    target, optimizer = torch.nn.Conv2d(4, 6, 3)(x).detach(), Muon([{"params": list(layer.parameters()), "lr": 0.02}])
    losses = []
    for _ in range(60):
        optimizer.zero_grad()
        losses.append((layer(x) - target).square().mean())
        losses[-1].backward()
        optimizer.step()
        optimizer.load_state_dict(optimizer.state_dict())
    assert losses[-1] < losses[0] / 10


def test_the_rate_falls_with_the_time_that_is_left(figures, trainer):
    fitter = trainer(max_epochs=-1, max_time={"seconds": 3}, limit_val_batches=0)
    fitter.fit(tiny_pose_model(), datamodule=PoseDataModule(figures, batch_size=2))
    assert fitter.optimizers[0].param_groups[0]["lr"] < 5e-4


def test_targets_that_are_all_zero_stop_the_run(tmp_path, trainer):
    folder = write_coco(tmp_path / "set")
    content = json.loads((file := folder / "annotations/train.json").read_text())
    for record in content["annotations"]:
        record["keypoints"] = [5000, 5000, 2] * 17
    file.write_text(json.dumps(content))
    data = PoseDataModule(folder, augmentation=STILL, batch_size=2)
    with pytest.raises(TrainingError, match="different units"):
        trainer().fit(tiny_pose_model(), datamodule=data)


def test_a_nan_loss_stops_the_run_and_the_last_checkpoint_survives(figures, trainer):
    class Poison(L.Callback):
        def on_train_epoch_start(self, trainer, model):
            if trainer.current_epoch == 1:
                next(model.parameters()).data.fill_(torch.nan)

    fitter = trainer(max_epochs=3, enable_checkpointing=True, callbacks=[Poison()])
    with pytest.raises(TrainingError, match="learning_rate"):
        fitter.fit(tiny_pose_model(), datamodule=PoseDataModule(figures))
    assert all(p.isfinite().all() for p in poseseg.load(fitter.checkpoint_callback.best_model_path).parameters())


def test_a_frozen_backbone_is_unchanged_and_a_lone_last_sample_does_no_harm(tmp_path, trainer):
    data = PoseDataModule(write_coco(tmp_path / "set", counts=(9, 1)), batch_size=8)
    for epochs, frozen in ((1, True), (2, False)):
        model = tiny_pose_model(freeze_backbone_epochs=1)
        before = {key: tensor.clone() for key, tensor in model.network.state_dict().items()}
        trainer(max_epochs=epochs).fit(model, datamodule=data)
        changed = {
            key.split(".")[0] for key, t in model.network.state_dict().items() if not torch.equal(t, before[key])
        }
        assert changed == ({"head"} if frozen else {"head", "backbone"})


def test_loaded_weights_train_in_train_mode(figures, trainer):
    model = poseseg.GHRCPN.from_pretrained(input_size=(64, 64))
    head, backbone = (model.network.head.merge.body[0].norm, model.backbone.stem[0].norm)
    before = head.running_mean.clone(), backbone.running_mean.clone()
    trainer(num_sanity_val_steps=1).fit(model, datamodule=PoseDataModule(figures))
    assert not torch.equal(head.running_mean, before[0])
    assert torch.equal(backbone.running_mean, before[1])


@pytest.mark.parametrize("module", [PoseDataModule, DetectionDataModule])
def test_augmentation_differs_by_worker_and_epoch_and_repeats_by_seed(module, figures):
    def two_epochs():
        L.seed_everything(3, verbose=False)
        data = module(figures, batch_size=1, num_workers=2)
        data.train_set.samples[:] = data.train_set.samples[:1] * 4
        loader = data.train_dataloader()
        pickle.dumps(loader.dataset)
        return [batch[0].numpy().tobytes() for _ in range(2) for batch in loader]

    first = two_epochs()
    assert len(set(first)) == 8
    assert two_epochs() == first


def test_an_unguarded_script_finishes_where_workers_are_spawned(figures):
    run_script(f"""
import multiprocessing, os
multiprocessing.set_start_method("spawn")
os.sched_getaffinity = lambda _: range(16)
import lightning as L
from poseseg import PoseDataModule
from tests.figures import tiny_pose_model
L.Trainer(max_epochs=1, accelerator="cpu").fit(tiny_pose_model(), datamodule=PoseDataModule({str(figures)!r}))
""")
    assert list(Path().glob("lightning_logs/*/predictions/val_epoch_000.jpg"))


@pytest.mark.parametrize("arguments", [{}, {"optimizer": "muon", "average_weights": True}])
def test_a_checkpoint_resumes(arguments, figures, trainer):
    saver = ModelCheckpoint("saved")
    trainer(enable_checkpointing=True, callbacks=[saver]).fit(
        tiny_pose_model(**arguments), datamodule=PoseDataModule(figures)
    )
    resumed = trainer(max_epochs=3)
    resumed.fit(
        poseseg.load(saver.best_model_path), datamodule=PoseDataModule(figures), ckpt_path=saver.best_model_path
    )
    assert resumed.global_step == 3
    with pytest.raises(ValueError, match="another geometry"):
        trainer().fit(
            tiny_pose_model(geometry="udp"), datamodule=PoseDataModule(figures), ckpt_path=saver.best_model_path
        )


def test_two_processes_score_as_one(figures, tmp_path):
    from PIL import Image

    from poseseg.cli.demo import PHOTO
    from poseseg.labeling import prelabel

    # One process gets only the blank photos, and so has no detections.
    (folder := tmp_path / "val").mkdir()
    for i in range(5):
        (Image.new("RGB", (99, 99)) if i % 2 else Image.open(PHOTO).rotate(12 * i).resize((200, 200))).save(
            folder / f"{i}.jpg"
        )
    prelabel(poseseg.load("ghrcpn_s"), folder, flip_test=True, score_threshold=0.1)
    run_script(f"""
import json, lightning as L, poseseg
from tests.figures import tiny_pose_model
quiet = dict(accelerator="cpu", logger=False, enable_checkpointing=False, enable_progress_bar=False)
two = L.Trainer(devices=2, strategy="ddp", max_epochs=2, **quiet)
two.fit(tiny_pose_model(freeze_backbone_epochs=1), datamodule=poseseg.PoseDataModule({str(figures)!r}, batch_size=2))
two = L.Trainer(devices=2, strategy="ddp", max_time="00:00:10:00", max_epochs=1, **quiet)
small = poseseg.YOLOPose("small", image_size=64, average_weights=True)
two.fit(small, datamodule=poseseg.PoseDataModule({str(figures)!r}, batch_size=2))
scores = lambda trainer: [
    trainer.validate(poseseg.load(name), datamodule=poseseg.PoseDataModule("val"), verbose=False)[0]
    for name in ("ghrcpn_s", "yolopose_s")
]
together = scores(L.Trainer(devices=2, strategy="ddp", **quiet))
if two.is_global_zero:
    json.dump(together, open("two.json", "w"))
""")
    alone = L.Trainer(accelerator="cpu", devices=1, logger=False, enable_progress_bar=False)
    for name, together in zip(("ghrcpn_s", "yolopose_s"), json.loads(Path("two.json").read_text()), strict=True):
        assert 0 < together["val/AP"] < 1
        assert together == pytest.approx(
            alone.validate(poseseg.load(name), PoseDataModule(folder), verbose=False)[0], abs=1e-4
        )


def test_labels_that_the_model_lacks_are_refused(figures, trainer):
    with pytest.raises(DataError, match=r"skeleton=data\.skeleton"):
        trainer().fit(tiny_pose_model(skeleton="lsp"), datamodule=PoseDataModule(figures))
    with pytest.raises(DataError, match=r"class_names=data\.class_names"):
        trainer().fit(YOLOv5Swin("tiny", ["helmet"]), datamodule=DetectionDataModule(figures))
