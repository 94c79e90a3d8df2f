"""What someone who installed no extra is told. The archives themselves are checked by .ci/package."""

import re
import sys
import tomllib
from pathlib import Path

import pytest

from poseseg.cli import main
from poseseg.cli.demo import PHOTO
from tests.figures import save, write_egohands

ROOT = Path(__file__).parents[1]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]


@pytest.mark.parametrize(
    ("extra", "command"),
    [
        ("baselines", ["fit", "--model", "HandBaseline", "--data", "hands"]),
        ("openvino", ["export", "stgcn_s", "--format", "openvino"]),
        ("transformers", ["predict", str(PHOTO), "--model", "detr"]),
    ],
)
def test_a_missing_extra_prints_its_install_command(extra, command, tmp_path, monkeypatch, capsys):
    write_egohands(tmp_path / "hands", 2, 2)
    save(tmp_path / "detr/config.json", model_type="detr", architectures=["DetrForObjectDetection"])
    for requirement in EXTRAS[extra]:
        monkeypatch.setitem(sys.modules, re.match(r"[\w-]+", requirement)[0].replace("-", "_"), None)
    assert main(command) == 1
    assert f"pip install 'poseseg[{extra}]'" in capsys.readouterr().err


def test_every_extra_that_the_manual_installs_exists():
    text = "\n".join(page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    named = {extra for extras in re.findall(r"pip install .*?\[([\w,]+)\]", text) for extra in extras.split(",")}
    assert named
    assert named <= set(EXTRAS)
