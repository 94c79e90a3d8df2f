"""What every model of the zoo must do. Each is tested in its last, smallest preset."""

import inspect
import re

import numpy as np
import pytest
import torch

import poseseg
from poseseg.tasks.top_down import TopDownPose
from poseseg.zoo.registry import BUNDLED_FOLDER, MODEL_MODULES, WEIGHTS
from tests.figures import write_actions, write_coco, write_egohands

POSE_MODELS = [name for name in MODEL_MODULES if getattr(poseseg, name).datamodule_class is poseseg.PoseDataModule]
DEFAULTS = {entry.model: name for name, entry in reversed(WEIGHTS.items())}
IMAGE = np.random.default_rng(0).integers(0, 255, (70, 90, 3), np.uint8)


def smallest(name, **arguments):
    cls = getattr(poseseg, name)
    accepted = {argument for parent in cls.mro() for argument in inspect.signature(parent.__init__).parameters}
    sizes = {key: size for key, size in {"image_size": 64, "input_size": (64, 64)}.items() if key in accepted}
    return cls(preset=list(cls.presets)[-1], **sizes, **arguments)


def answer(model):
    options = {"boxes": [[5, 5, 60, 60]]} if hasattr(model, "input_size") else {"score_threshold": 0}
    return model.predict(IMAGE, **options)


def outputs(model):
    if model.datamodule_class is poseseg.ActionDataModule:
        return model.predict(np.random.default_rng(0).random((30, 17, 2))).probabilities
    if model.datamodule_class is poseseg.HandDataModule:  # barely trained, it may find no hand
        return model.eval()(model.to_input(IMAGE[None, :64, :64])).detach()
    return answer(model).tensors() if len(answer(model)) else {}


@pytest.mark.parametrize("name", MODEL_MODULES)
def test_trains_every_parameter_and_reopens(name, figures, trainer, tmp_path):
    model, fitter = smallest(name), trainer()
    labels, score = figures, "val/AP"
    if model.datamodule_class is poseseg.HandDataModule:
        labels, score = write_egohands(tmp_path / "hands"), "val/mIoU"
    elif model.datamodule_class is poseseg.ActionDataModule:
        labels, score = write_actions(tmp_path / "clips.npz"), "val/F1"
        model = smallest(name, class_names=["ordinary", "falling"])
    before = {key: tensor.clone() for key, tensor in model.named_parameters()}
    fitter.fit(model, datamodule=model.datamodule_class(labels, batch_size=4))
    unchanged = [key for key, tensor in model.named_parameters() if torch.equal(tensor, before[key])]
    # A bias has no effect on differences of embeddings, nor before a batch norm.
    assert [key for key in unchanged if not re.search(r"(embedding\.2|temporal\.2|shortcut\.0)\.bias", key)] == []
    assert 0 <= fitter.callback_metrics[score] <= 1

    model.save_pretrained("folder")
    fitter.save_checkpoint("last.ckpt")
    expected = outputs(model)
    assert len(expected)
    for source in ("folder", "last.ckpt"):
        reopened = poseseg.load(source)
        assert type(reopened) is type(model)
        torch.testing.assert_close(outputs(reopened), expected)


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


@pytest.mark.parametrize("name", MODEL_MODULES)
def test_exports_with_a_free_batch_and_reopens(name):
    arguments = {"detector": None} if issubclass(getattr(poseseg, name), TopDownPose) else {}
    model = poseseg.load(DEFAULTS[name], **arguments) if name in DEFAULTS else smallest(name, **arguments).eval()
    reopened = poseseg.load(*model.export("model.onnx"))
    interface = model.interface()
    for rows in ([0], [0, 1, 2], [2, 0, 1, 0, 1, 2, 0, 1]):  # an image model's third example is blank
        inputs = [batch[rows] for batch in interface.examples[0]]
        expected, found = model.run(*inputs), reopened.run(*inputs)
        assert found.keys() == expected.keys()
        for key, values in expected.items():
            port = interface.outputs[key]
            counted = expected[port.trusted_by] > 0.3 if port.trusted_by else ...
            torch.testing.assert_close(found[key][counted], values[counted], atol=min(port.tolerance, 0.1), rtol=0)


@pytest.mark.parametrize("name", MODEL_MODULES)
def test_refuses_misspelt_arguments(name):
    with pytest.raises(TypeError, match="learning_rat"):
        smallest(name, learning_rat=1)
    with pytest.raises(ValueError, match="Choose from"):
        getattr(poseseg, name)(preset="huge")


@pytest.mark.parametrize("name", ["ghrcpn_s", "yolopose_s", "yolov5t_swin"])
def test_bundled_weights_find_the_astronaut(name):
    from poseseg.cli.demo import PHOTO

    found = poseseg.load(name).predict(PHOTO)
    assert len(found) == 1
    assert found.keypoints is None or (found.keypoints[0, 0] - torch.tensor([224, 124])).norm() < 15


@pytest.mark.parametrize("name", poseseg.list_models())
def test_bundled_weights_open_and_state_their_terms(name):
    assert type(poseseg.load(name)).__name__ == WEIGHTS[name].model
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
