import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import timm
import torch

import poseseg
from poseseg import GHRCPN, HRNetPose, PoseDataModule
from poseseg.errors import WeightsError
from poseseg.zoo.stored import Stored, write_folder
from tests.figures import tiny_pose_model


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_a_checkpoint_opens_in_a_new_process_without_data_or_network(figures, trainer):
    model, fitter = tiny_pose_model(mean=[0.1, 0.2, 0.3]), trainer()
    fitter.fit(model, datamodule=PoseDataModule(figures))
    fitter.save_checkpoint("last.ckpt")
    assert torch.load("last.ckpt", weights_only=True)["poseseg"]["format_version"] == 1
    image = str(figures / "val/val_0.png")
    code = f"import poseseg; poseseg.load('last.ckpt').predict({image!r}, boxes=[[0, 0, 80, 80]]).save_json('out.json')"
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    joints = torch.tensor(json.loads(Path("out.json").read_text())["instances"][0]["keypoints"])
    torch.testing.assert_close(joints, model.predict(image, boxes=[[0, 0, 80, 80]]).keypoints[0], atol=0.01, rtol=0)


def test_pickled_code_never_runs():
    torch.save({"state_dict": Trap()}, "trap.ckpt")
    for opener in (poseseg.load, GHRCPN.load_from_checkpoint, HRNetPose.import_checkpoint):
        with pytest.raises(WeightsError, match="run code"):
            opener("trap.ckpt")
    with zipfile.ZipFile("script.pth", "w") as archive:
        archive.writestr("script/constants.pkl", b"")
    with pytest.raises(WeightsError, match="TorchScript"):
        HRNetPose.import_checkpoint("script.pth")
    assert not Path("sprung").exists()


def test_damaged_and_unfitting_weights_are_refused():
    model = tiny_pose_model()
    model.save_pretrained("cut")
    Path("cut/model.safetensors").write_bytes(Path("cut/model.safetensors").read_bytes()[:-100])
    with pytest.raises(WeightsError, match="checksum"):
        poseseg.load("cut")
    write_folder(Stored("HRNetPose", model.stored().arguments, {"other": torch.zeros(1)}), Path("other"))
    with pytest.raises(WeightsError, match="1 unexpected"):
        poseseg.load("other")


@pytest.mark.parametrize(
    ("change", "message"), [({"format_version": 2}, "Upgrade"), ({"model": "os.system"}, "Unknown model")]
)
def test_a_config_from_the_future_or_from_a_stranger_is_refused(change, message):
    tiny_pose_model().save_pretrained("mine")
    config = Path("mine/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(WeightsError, match=message):
        poseseg.load("mine")


def test_a_card_quotes_its_bases_terms_names_no_local_path_and_is_not_overwritten(tmp_path):
    (tmp_path / "my_detector").mkdir()
    model = GHRCPN.from_pretrained(skeleton="lsp", detector=tmp_path / "my_detector")
    model.save_pretrained("mine")
    card = Path("mine/README.md")
    assert "> ## Data and terms" in card.read_text(encoding="utf-8")
    assert str(tmp_path) not in card.read_text(encoding="utf-8")
    card.write_text("my own words")
    with pytest.warns(UserWarning, match="Kept"):
        model.save_pretrained("mine")
    assert card.read_text() == "my own words"


@pytest.fixture(scope="module")
def timm_hrnet():
    """timm's trunk has the official code's names and arithmetic."""
    trunk = timm.create_model("hrnet_w32").eval()
    for norm in trunk.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(norm.weight, 0.2, 0.5)
    return trunk


@pytest.mark.parametrize(
    ("trunk", "head"), [("", ""), ("module.", "module."), ("backbone.", "head."), ("backbone.", "keypoint_head.")]
)
def test_official_and_mmpose_checkpoints_import(trunk, head, timm_hrnet):
    unused = ("incre", "downsamp_", "final_layer", "classifier", *(f"stage4.2.fuse_layers.{i}" for i in (1, 2, 3)))
    final = torch.nn.Conv2d(32, 17, 1)
    state = {trunk + key: tensor for key, tensor in timm_hrnet.state_dict().items() if not key.startswith(unused)}
    state |= {f"{head}final_layer.{key}": tensor for key, tensor in final.state_dict().items()}
    assert len(state) == 1754
    torch.save({"state_dict": state, "meta": {"log": Trap()}} if trunk else state, "hrnet_w32_256x192.pth")
    model, x = HRNetPose.import_checkpoint("hrnet_w32_256x192.pth"), torch.randn(1, 3, 64, 64)
    stem = timm_hrnet.bn2(timm_hrnet.conv2(timm_hrnet.bn1(timm_hrnet.conv1(x)).relu())).relu()
    torch.testing.assert_close(model.network(x).heatmaps, final(timm_hrnet.stages(stem)[0]), atol=1e-4, rtol=1e-4)
    assert (model.hparams["geometry"], model.input_size) == ("reference", (256, 192))
    assert not Path("sprung").exists()


def test_an_imagenet_trunk_starts_a_model(timm_hrnet):
    torch.save(timm_hrnet.state_dict(), "imagenet.pth")
    assert torch.equal(GHRCPN().start_from("imagenet.pth").backbone.stem[0].conv.weight, timm_hrnet.conv1.weight)
