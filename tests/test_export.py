"""Exported files. That every model exports is part of the contract."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import onnx
import onnxruntime
import pytest
import torch

import poseseg
from poseseg.cli import main
from poseseg.errors import ExportError, WeightsError
from poseseg.files import PHOTO
from poseseg.runtime.graph import Graph
from poseseg.tasks.image_model import sample_views
from tests.test_runtime import BOXES, assert_same_people
from tests.toys import Toy


@pytest.mark.parametrize("format", ["onnx", "openvino", "torch"])
def test_each_format_reopens_and_names_no_folder_of_this_computer(format):
    model = Toy(skeleton=["tête", '<b>&"', "left_paw", "right_paw"]).eval()
    model.save_pretrained("工地 v1.2")
    assert main(["export", "工地 v1.2", "--format", format]) == 0
    file = max(Path().glob("工地 v1.2.*"))
    reopened = poseseg.load(file)
    assert reopened.skeleton == model.skeleton
    for options in ({}, {"flip_test": True}):
        assert_same_people(reopened.predict(PHOTO, BOXES, **options), model.predict(PHOTO, BOXES, **options))
    assert reopened.optimize().predict(PHOTO, BOXES).keypoints.shape == (3, 4, 2)
    for folder in (Path(poseseg.__file__).parent, Path(torch.__file__).parent, sys.prefix):
        assert str(folder).encode() not in file.read_bytes()
    file.write_bytes(file.read_bytes()[:-300])
    with pytest.raises(WeightsError, match="damaged"):
        poseseg.load(file)


def test_the_onnx_file_alone_says_how_to_use_it(ghrcpn):
    assert [file.name for file in ghrcpn.export("out/pose.onnx")] == ["pose.onnx", "pose.detector.onnx"]
    assert poseseg.load("out/pose.onnx").detector.engine is not None
    assert_same_people(poseseg.load("out/pose.onnx").predict(PHOTO), ghrcpn.predict(PHOTO))
    shutil.move("out/pose.onnx", "alone.onnx")
    assert_same_people(poseseg.load("alone.onnx").predict(PHOTO), ghrcpn.predict(PHOTO))

    session = onnxruntime.InferenceSession("alone.onnx")
    facts = json.loads(session.get_modelmeta().custom_metadata_map["poseseg"])
    assert all(word in facts["inputs"]["crops"] for word in ("uint8", "256, 192", "RGB", "normalises"))
    assert list(facts["outputs"]) == [port.name for port in session.get_outputs()]
    assert (facts["format_version"], "## Data and terms" in facts["card"]) == (1, True)
    (keypoints,) = session.run(["keypoints"], {"crops": sample_views(*facts["arguments"]["input_size"]).numpy()})
    assert keypoints[0, facts["joints"].index("nose")] == pytest.approx([224 * 192 / 512, 124 / 2], abs=8)


def test_a_detector_that_an_earlier_export_left_is_not_taken():
    for name in ("toy.onnx", "toy.detector.onnx"):
        Toy().export(name)
    assert poseseg.load("toy.onnx").hparams["detector"] is None


def test_a_torch_archive_of_a_detector_takes_any_size_and_batch():
    model = poseseg.load("yolov5t_swin")
    program = torch.export.load(*model.export("detector.pt2")).module()
    for images in (sample_views(64, 512), sample_views(384, 256)[:1]):
        torch.testing.assert_close(program(images), model.run(images), atol=0.01, rtol=0)


def test_opening_a_torch_archive_unpickles_nothing(monkeypatch):
    Toy().export("toy.pt2")
    with zipfile.ZipFile("toy.pt2") as whole, zipfile.ZipFile("bare.pt2", "w") as bare:
        for name in whole.namelist():
            bare.writestr(name, whole.read(name) if "/poseseg/" in name else b"not for reading")
    assert len(poseseg.load("bare.pt2").predict(PHOTO, BOXES)) == 3


def test_files_of_others_and_of_the_future_are_refused():
    Toy().export("toy.onnx")
    onnx.save(onnx.load("toy.onnx"), "split.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    model = onnx.load("toy.onnx")
    model.metadata_props[0].value = model.metadata_props[0].value.replace('"format_version": 1', '"format_version": 9')
    onnx.save(model, "future.onnx")
    del model.metadata_props[:]
    onnx.save(model, "foreign.onnx")
    for name, cause in {"split": "not written by", "foreign": "not written by", "future": "Upgrade"}.items():
        with pytest.raises(WeightsError, match=cause):
            poseseg.load(f"{name}.onnx")


def test_an_exported_graph_never_passes_for_layers():
    Toy().export("toy.onnx")
    with pytest.raises(WeightsError, match="skeleton is fixed"):
        poseseg.load("toy.onnx", skeleton="lsp")
    with pytest.raises(WeightsError, match="no PyTorch layers"):
        poseseg.load("toy.onnx")(torch.rand(1, 3, 32, 32))


@pytest.mark.parametrize("name", ["toy.onnx", "toy.xml", "toy.pt2"])
def test_an_export_that_fails_its_check_replaces_nothing(name, monkeypatch):
    Path(name).write_text("earlier")
    expected = Graph.expected.func
    wrong = property(lambda graph: [{key: value + 1 for key, value in one.items()} for one in expected(graph)])
    monkeypatch.setattr(Graph, "expected", wrong)
    with pytest.raises(ExportError, match="differs"):
        Toy().export(name)
    assert {file.name: file.read_text() for file in Path().iterdir()} == {name: "earlier"}
