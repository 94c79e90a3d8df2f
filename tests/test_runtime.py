"""`optimize`, its engines and their cache."""

import copy
import gc
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves
from torch.utils.data import DataLoader

import poseseg
from poseseg.cli import main
from poseseg.errors import ExportError, MissingExtraError, PosesegWarning, WeightsError
from poseseg.files import PHOTO, cache_folder, read_json
from poseseg.media import read_image
from poseseg.ops import crop_matrix, warp
from poseseg.ops.crops import warp_all
from poseseg.runtime import cuda, engines, libraries
from poseseg.runtime.building import cuda_engine
from poseseg.runtime.graph import Graph
from tests.toys import Toy

RUNTIMES = ["onnxruntime", "openvino"]
BOXES = [[20, 10, 370, 510], [100, 20, 330, 300], [0, 0, 512, 512]]


def assert_same_people(found, expected, pixels=0.1):
    assert len(found) == len(expected) > 0
    sure = expected.keypoint_scores > 0.5
    torch.testing.assert_close(found.boxes, expected.boxes, atol=pixels, rtol=0)
    torch.testing.assert_close(found.keypoints[sure], expected.keypoints[sure], atol=pixels, rtol=0)
    assert found.tensors().keys() == expected.tensors().keys()


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_same_predict_with_every_option(ghrcpn, runtime):
    fast = ghrcpn.optimize(runtime, "float32")
    assert runtime in repr(fast)
    assert runtime in repr(fast.detector)
    assert (ghrcpn.engine, ghrcpn.detector.engine, ghrcpn.is_optimized) == (None, None, False)
    for options in ({}, {"boxes": BOXES}, {"boxes": BOXES, "flip_test": True}):
        assert_same_people(fast.predict(PHOTO, **options), ghrcpn.predict(PHOTO, **options))
    assert fast.predict(np.zeros((3, 900, 3), np.uint8)).keypoints.shape == (0, 17, 2)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_one_engine_serves_every_image_size(runtime):
    model = poseseg.load("yolopose_s")
    fast, generator = model.optimize(runtime, "float32"), np.random.default_rng(0)
    for height, width in [(1, 1), (1, 16), (8, 9), *generator.integers(1, 18, (3, 2))]:
        images = generator.integers(0, 255, (1, 32 * height, 32 * width, 3), np.uint8)
        torch.testing.assert_close(fast.run(images), model.run(images), atol=0.05, rtol=0)
    assert_same_people(model.optimize(runtime).predict(PHOTO), model.predict(PHOTO), pixels=4)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_plans_that_come_later_and_many_threads_answer_alike(runtime, monkeypatch):
    monkeypatch.setattr(engines, "CALLS_TO_SPECIALISE", 2)
    model, crops = Toy().eval(), torch.randint(0, 255, (12, 5, 32, 32, 3), dtype=torch.uint8)
    fast = model.optimize(runtime, "float32")
    fast.engine.threads = 2
    with ThreadPoolExecutor(3) as pool:
        for batch, found in zip(crops, list(pool.map(fast.run, crops)), strict=True):
            torch.testing.assert_close(found["heatmaps"], model(model.to_input(batch)), atol=1e-4, rtol=0)
    assert fast.engine._plans
    for twin in (copy.deepcopy(fast), pickle.loads(pickle.dumps(fast))):
        torch.testing.assert_close(twin.run(crops[0])["heatmaps"], fast.run(crops[0])["heatmaps"])


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_forked_worker_neither_hangs_on_a_discarded_engine_nor_runs_one(runtime, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    held, fork = [Toy().optimize(runtime)], {"num_workers": 1, "timeout": 30, "multiprocessing_context": "fork"}
    with pytest.raises(RuntimeError, match="spawn"):
        list(DataLoader([0], collate_fn=lambda _: held[0].predict(PHOTO, BOXES), **fork))
    assert list(DataLoader([0], collate_fn=lambda _: held.clear() or gc.collect() >= 0, **fork)) == [True]


def test_a_signal_is_survived_after_engines_were_freed_oldest_first():
    Path("graph").write_bytes(Toy().optimize().engine.graph)
    code = """import gc, pathlib, signal
from poseseg.runtime.engines import OpenVINOEngine
engines = [OpenVINOEngine(pathlib.Path("graph").read_bytes()) for _ in range(3)]
while engines:
    del engines[0]
    gc.collect()
signal.signal(signal.SIGTERM, print)
signal.raise_signal(signal.SIGTERM)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_cache_goes_by_the_weights_and_mends_itself(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    model, exports, export = Toy().eval(), [], Graph.to_onnx
    monkeypatch.setattr(Graph, "to_onnx", lambda graph: exports.append(1) or export(graph))
    assert model.optimize_for(100).engine is None
    model.optimize()
    copy.deepcopy(model).optimize()
    assert (model.optimize_for(100).engine is not None, model.optimize_for(1) is model, len(exports)) == (True, True, 1)
    (entry,) = cache_folder("engines").iterdir()
    old = entry.read_bytes()
    entry.write_bytes(old[:100])
    model.optimize()
    assert len(exports) == 2
    model.network.head.heatmaps.bias.data += 1
    model._cache_entry().write_bytes(old)  # as if code that the key cannot see had changed
    assert model.optimize().predict(PHOTO, boxes=BOXES).keypoint_scores.min() > 0.9
    assert (len(exports), len(list(cache_folder("engines").iterdir()))) == (3, 2)


def test_a_cache_that_cannot_be_written_is_done_without(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert Toy().optimize().engine is not None


def test_a_network_that_cannot_be_exported_stays_in_pytorch():
    model = Toy(visibility=False).eval()
    model.network.backbone.register_forward_pre_hook(lambda _, x: x[0] * 2 if x[0].mean() > 0 else x[0])
    with pytest.warns(PosesegWarning, match="stays in PyTorch"):
        assert len(model.optimize().predict(PHOTO, boxes=BOXES)) == 3
    with pytest.raises(ExportError):
        model.optimize("onnxruntime")


def test_the_check_notices_a_wrong_answer():
    model = Toy().eval()
    graph = Graph(model, model.interface())
    graph.check(model.run)
    for fault in (0.01, float("nan")):
        with pytest.raises(ExportError, match="differs"):
            graph.check(lambda crops, fault=fault: {name: v + fault for name, v in model.run(crops).items()})


def test_an_optimized_model_is_scored_but_neither_trained_nor_saved(figures, trainer):
    fast, data = Toy().optimize(), poseseg.PoseDataModule(figures)
    assert "val/AP" in trainer().validate(fast, data, verbose=False)[0]
    for wish in (lambda: trainer().fit(fast, data), lambda: fast.save_pretrained("a"), lambda: fast.export("a.onnx")):
        with pytest.raises(WeightsError, match="optimized model cannot"):
            wish()


def test_many_images_are_answered_by_the_weights_of_the_moment():
    model, images = Toy().eval(), [read_image(PHOTO)[::8, ::8]] * 20
    for _ in range(2):
        model.network.head.heatmaps.bias.data += 0.2
        first, *_, last = model.predict(images, boxes=[[[0, 0, 64, 64]]] * 20)
        torch.testing.assert_close(last.keypoint_scores, first.keypoint_scores)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_int8_is_kept_only_if_it_holds_the_score(runtime, figures, monkeypatch):
    model = Toy(mean=[0] * 3, std=[1] * 3).eval()
    monkeypatch.setattr("poseseg.tasks.int8._LEAST_SPEEDUP", 0)
    for loss in (0.005, 0.02):

        def report(self, data, thorough, loss=loss, new=poseseg.GHRCPN.new_report):
            real = new(self, data, thorough)
            real.compute = lambda: {"AP": 0.5 - loss * ("int8" in repr(self.engine))}
            return real

        monkeypatch.setattr(Toy, "new_report", report)
        if loss > 0.01:
            with pytest.warns(PosesegWarning, match="from 50.0 to 48.0"):
                assert "int8" not in repr(model.optimize(runtime, int8_data=figures))
        else:
            fast = model.optimize(runtime, int8_data=figures)
            assert "int8" in repr(fast)
            (crops,) = model.interface().examples[0]
            assert 0 < (fast.run(crops)["heatmaps"] - model.run(crops)["heatmaps"]).abs().mean() < 0.03


def test_replayed_graphs_fill_batches_and_hand_out_copies(monkeypatch):
    """The capture itself needs a GPU. Its stand-in overwrites the same outputs, as a replay does."""

    def capture(function, device):
        outputs = function()

        def replay():
            for old, new in zip(tree_leaves(outputs), tree_leaves(function()), strict=True):
                old is None or old.copy_(new)

        return replay, outputs

    monkeypatch.setattr(cuda, "capture", capture)
    model = Toy().folded()
    engine = cuda_engine(Graph(model, model.interface()), reduced_precision=True)
    batches = [torch.randint(0, 255, (count, 32, 32, 3), dtype=torch.uint8) for count in (3, 4, 1, 3)]
    for batch, found in zip(batches, [*map(engine, batches)], strict=True):
        torch.testing.assert_close(found["heatmaps"], model.run(batch)["heatmaps"], atol=0.005, rtol=0)
    assert (repr(engine), sorted(key[0] for key in engine.model.network._graphs)) == ("CUDA graphs, float16", [1, 4])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", ["ghrcpn_s", "yolopose_s"])
def test_on_a_gpu(name):
    fast = poseseg.load(name).cuda().optimize()
    assert "CUDA graphs" in repr(fast)
    for _ in range(5):
        assert_same_people(fast.predict(PHOTO), poseseg.load(name).predict(PHOTO), pixels=3)


def test_crops_cut_by_torch_are_those_of_opencv():
    image, generator = read_image(PHOTO), np.random.default_rng(0)
    corners = generator.uniform(-50, 300, (12, 2))
    boxes = np.hstack([corners, corners + generator.uniform(10, 400, (12, 2))])
    matrices = np.stack([crop_matrix(box, (128, 96)) for box in boxes])
    for crop, matrix in zip(warp_all(torch.from_numpy(image), matrices, (128, 96)), matrices, strict=True):
        exact = matrix[0, 0] > 0.5  # further out, the two average different blocks of pixels
        assert np.abs(crop.numpy().astype(int) - warp(image, matrix, (128, 96))).mean() < (0.3 if exact else 3)


def test_without_openvino(monkeypatch):
    monkeypatch.setattr(libraries, "find_spec", lambda name: None)
    assert "onnxruntime" in repr(Toy().optimize())
    with pytest.raises(MissingExtraError, match=r"pip install 'poseseg\[openvino\]'"):
        Toy().optimize("openvino")


def test_the_runtimes_are_imported_without_their_telemetry():
    code = """import os, sys
from poseseg.runtime import libraries
libraries.import_openvino(), libraries.import_onnxruntime()
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
assert not [name for name in sys.modules if name.startswith("openvino_telemetry")]"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.run([sys.executable, "-c", code], env=environment).returncode == 0


@pytest.mark.parametrize(("name", "stages"), [("ghrcpn_s", ["reading", "detector"]), ("stgcn_s", [])])
def test_benchmark_stages_add_up(name, stages):
    assert main(["benchmark", name, "--runtime", "torch", "--seconds", "0.05", "-o", "times.json"]) == 0
    figures = read_json(Path("times.json"))
    parts = [figures[f"{stage}_ms"] for stage in (*stages, "network", "before_and_after")]
    assert min(*parts, figures["items_a_second"]) > 0
    assert sum(parts) == pytest.approx(figures["mean_latency_ms"])
