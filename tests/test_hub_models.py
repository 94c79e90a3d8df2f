"""Models of transformers and timm. ViTPose is tested on a small random one."""

import sys

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image

import poseseg
from poseseg.cli import main
from poseseg.cli.demo import PHOTO
from poseseg.errors import WeightsError
from poseseg.structures import COCO
from tests.figures import tiny_pose_model


def on_the_hub(repo_id):
    try:
        huggingface_hub.hf_hub_download(repo_id, "config.json")
    except (OSError, huggingface_hub.errors.HfHubHTTPError) as error:
        pytest.skip(f"needs {repo_id} from the Hub: {error}")
    return repo_id


def random_vitpose(experts=1):
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "part_features": 8}
    backbone = transformers.VitPoseBackboneConfig(num_experts=experts, out_indices=[1], **sizes)
    names = {i: name.replace("left_", "L_").replace("right_", "R_").title() for i, name in enumerate(COCO.joints)}
    model = transformers.VitPoseForPoseEstimation(transformers.VitPoseConfig(backbone_config=backbone, id2label=names))
    processor = transformers.VitPoseImageProcessor()
    for part in (model, processor):
        part.save_pretrained("vitpose")
    return model.eval(), processor


@pytest.mark.parametrize("experts", [1, 2])
def test_vitpose_gives_the_maps_of_transformers(experts):
    theirs, _ = random_vitpose(experts)
    ours, x = poseseg.load("vitpose"), torch.randn(2, 3, 256, 192)
    assert ours.skeleton == COCO
    torch.testing.assert_close(ours.network(x).heatmaps, theirs(x, dataset_index=torch.zeros(2, dtype=int)).heatmaps)
    assert ours.predict(PHOTO).keypoints.shape[1:] == (17, 2)


def test_vitposes_crops_and_decoding_agree_with_transformers():
    _, processor = random_vitpose()
    ours, seen = poseseg.load("vitpose"), []
    heatmaps, _ = ours.codec.encode(30 + 130 * torch.rand(1, 17, 2), torch.ones(1, 17))
    ours.network.register_forward_hook(lambda _, x, maps: seen.append(x[0]) or maps._replace(heatmaps=heatmaps))
    people, boxes = ours.predict(PHOTO, boxes=[[100, 20, 300, 320]]), [[[100, 20, 200, 300]]]
    crop = processor(Image.open(PHOTO), boxes=boxes, return_tensors="pt")["pixel_values"]
    ((pose,),) = processor.post_process_pose_estimation(transformers.utils.ModelOutput(heatmaps=heatmaps), boxes)
    assert (seen[0] - crop).abs().mean() < 0.03
    assert (people.keypoints[0] - pose["keypoints"]).abs().max() < 0.1


def test_vitpose_is_scored_and_teaches_but_is_not_trained(figures, trainer):
    random_vitpose()
    assert main(["validate", "--model", "vitpose", "--model.detector=null", "--data", str(figures)]) == 0
    fitter = trainer()
    fitter.fit(tiny_pose_model(teacher="vitpose"), datamodule=poseseg.PoseDataModule(figures))
    assert fitter.callback_metrics["train/loss"].isfinite()
    with pytest.raises(WeightsError, match="not trained by poseseg"):
        trainer().fit(poseseg.load("vitpose"), datamodule=poseseg.PoseDataModule(figures))


def test_pickled_weights_and_a_missing_extra_are_named(tmp_path, monkeypatch):
    model, _ = random_vitpose()
    (tmp_path / "vitpose/model.safetensors").unlink()
    torch.save(model.state_dict(), "vitpose/pytorch_model.bin")
    with pytest.raises(WeightsError, match="safetensors"):
        poseseg.load("vitpose")
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ImportError, match=r"pip install 'poseseg\[transformers\]'"):
        poseseg.load("vitpose")


def test_detr_finds_the_people():
    model = poseseg.GHRCPN.from_pretrained(detector=on_the_hub("facebook/detr-resnet-50"))
    people = model.predict(PHOTO)
    assert len(people) == 1
    assert people.boxes[0, 3] > 480
    assert np.allclose(people.keypoints[0, 0], [224, 124], atol=8)


def test_imagenet_weights_come_from_the_hub():
    model = poseseg.SimpleBaseline(backbone=on_the_hub("timm/resnet18.a1_in1k"))
    assert torch.equal(model.backbone.model.conv1.weight, timm.create_model("resnet18.a1_in1k", True).conv1.weight)
