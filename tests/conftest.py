import os
from pathlib import Path

import huggingface_hub.constants
import lightning as L
import pytest
import torch

from tests.figures import write_coco

SHARED = Path(os.environ.get("POSESEG_TEST_DATA", Path(__file__).parents[2] / "shared"))

if "PYTEST_XDIST_WORKER" in os.environ:
    torch.set_num_threads(1)
    os.environ["OMP_NUM_THREADS"] = "1"

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import ONNX Runtime themselves


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """One for all workers, so that each engine is built about once. The Hub's downloads stay where they are."""
    own = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", huggingface_hub.constants.HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache"))
        yield


@pytest.fixture(autouse=True)
def _seeded_in_an_empty_folder(tmp_path, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real data sets")
    return SHARED


@pytest.fixture(scope="session")
def figures(tmp_path_factory):
    """A COCO folder of drawn people: 8 to train on and 5 to score."""
    return write_coco(tmp_path_factory.mktemp("figures"))


@pytest.fixture(scope="session")
def ghrcpn():
    from poseseg import GHRCPN

    return GHRCPN.from_pretrained()


@pytest.fixture
def trainer():
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    brief = {"max_epochs": 1, "num_sanity_val_steps": 0, "enable_checkpointing": False, "accelerator": "cpu"}
    return lambda **options: L.Trainer(**quiet | brief | options)
