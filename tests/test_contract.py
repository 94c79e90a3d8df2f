"""What every model of the zoo must do. Each is tested in its last, smallest preset."""

import inspect

import numpy as np
import onnxruntime
import pytest
import torch

import poseseg
from poseseg.zoo.registry import BUNDLED_FOLDER, MODEL_MODULES, WEIGHTS
from tests.figures import write_coco

POSE_MODELS = [name for name in MODEL_MODULES if getattr(poseseg, name).datamodule_class is poseseg.PoseDataModule]
IMAGE = np.random.default_rng(0).integers(0, 255, (70, 90, 3), np.uint8)


def smallest(name, **arguments):
    cls = getattr(poseseg, name)
    one_stage = any("image_size" in inspect.signature(parent.__init__).parameters for parent in cls.mro())
    size = {"image_size": 64} if one_stage else {"input_size": (64, 64)}
    return cls(preset=list(cls.presets)[-1], **size, **arguments)


def answer(model):
    options = {"score_threshold": 0} if hasattr(model, "image_size") else {"boxes": [[5, 5, 60, 60]]}
    return model.predict(IMAGE, **options)


@pytest.mark.parametrize("name", MODEL_MODULES)
def test_trains_every_parameter_and_reopens(name, figures, trainer):
    model = smallest(name)
    before = {key: tensor.clone() for key, tensor in model.named_parameters()}
    fitter = trainer()
    fitter.fit(model, datamodule=model.datamodule_class(figures, batch_size=4))
    assert [key for key, tensor in model.named_parameters() if torch.equal(tensor, before[key])] == []
    assert 0 <= fitter.callback_metrics["val/AP"] <= 1

    model.save_pretrained("folder")
    fitter.save_checkpoint("last.ckpt")
    expected = answer(model)
    assert len(expected)
    for source in ("folder", "last.ckpt"):
        reopened = poseseg.load(source)
        assert type(reopened) is type(model)
        torch.testing.assert_close(answer(reopened).tensors(), expected.tensors())


@pytest.mark.parametrize("name", POSE_MODELS)
@pytest.mark.parametrize("joints", [1, 5, 14, 21])
def test_any_skeleton_trains_scores_draws_and_exports(name, joints, tmp_path, trainer):
    data = poseseg.PoseDataModule(write_coco(tmp_path / "set", [f"j{i}" for i in range(joints)], (2, 1)))
    model, fitter = smallest(name, skeleton=data.skeleton), trainer()
    with pytest.warns(UserWarning, match="Mirroring is off"):
        fitter.fit(model, datamodule=data)
    people = answer(model)
    assert people.keypoints.shape[1:] == (joints, 2)
    assert people.plot(joint_threshold=0).size == (90, 70)
    assert "val/AP" in fitter.callback_metrics
    if joints == 1:  # the likeliest to lose an axis
        x = torch.rand(1, 3, 64, 64)
        torch.testing.assert_close(torch.export.export(model.eval(), (x,)).module()(x), model(x))


@pytest.mark.parametrize("name", ["ghrcpn_s", "yolopose_s"])
def test_onnx_export_agrees(name):
    model, x = poseseg.load(name), torch.rand(1, 3, 64, 96)
    torch.onnx.export(model, (x,), "model.onnx", input_names=["x"], verbose=False, optimize=False)
    results, expected = onnxruntime.InferenceSession("model.onnx").run(None, {"x": x.numpy()}), model(x)
    expected = [*expected] if isinstance(expected, tuple) else [expected]
    torch.testing.assert_close([*map(torch.from_numpy, results)], expected, atol=0.01, rtol=1e-3)


@pytest.mark.parametrize("name", MODEL_MODULES)
def test_refuses_misspelt_arguments(name):
    with pytest.raises(TypeError, match="learning_rat"):
        smallest(name, learning_rat=1)
    with pytest.raises(ValueError, match="Choose from"):
        getattr(poseseg, name)(preset="huge")


@pytest.mark.parametrize("name", poseseg.list_models())
def test_bundled_weights_find_the_astronaut_and_state_their_terms(name):
    from poseseg.cli.demo import PHOTO

    model = poseseg.load(name)
    found = model.predict(PHOTO)
    assert type(model).__name__ == WEIGHTS[name].model
    assert len(found) == 1
    assert found.keypoints is None or (found.keypoints[0, 0] - torch.tensor([224, 124])).norm() < 15
    card = (BUNDLED_FOLDER / name / "README.md").read_text(encoding="utf-8")
    assert all(f"## {title}" in card for title in ("Scores", "Data and terms", "Recipe", "Known failures"))


def test_a_model_without_weights_never_passes_for_pretrained():
    with pytest.raises(ValueError, match="no default weights"):
        poseseg.HRNetPose.from_pretrained()
    with pytest.raises(ValueError, match="holds a GHRCPN"):
        poseseg.HRNetPose.from_pretrained("ghrcpn_s")


def test_a_vision_transformer_serves_as_backbone():
    model = poseseg.SimpleBaseline(backbone="vit_tiny_patch16_224", input_size=(64, 48), drop_path_rate=0.1)
    assert model(torch.rand(2, 3, 64, 48)).shape == (2, 17, 16, 12)
