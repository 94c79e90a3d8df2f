"""The notebooks in examples/, with their training cut to two steps."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
each_notebook = pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.ipynb")), ids=lambda path: path.stem)


def cells_with_pictures(notebook):
    return [
        cell.id
        for cell in notebook.cells
        if any(kind.startswith("image/") for output in cell.get("outputs", ()) for kind in output.get("data", ()))
    ]


@each_notebook
def test_runs_offline_and_draws_each_stored_picture(path, tmp_path, monkeypatch):
    for name, value in {"POSESEG_QUICK": "1", "HF_HUB_OFFLINE": "1", "TMPDIR": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    notebook = nbformat.read(path, 4)
    stored = cells_with_pictures(notebook)
    assert stored
    assert cells_with_pictures(NotebookClient(notebook, timeout=300).execute(cwd=tmp_path)) == stored


@each_notebook
def test_is_stored_small_and_without_folders_of_its_computer(path):
    advice = "Store its outputs with docs/tools/refresh_notebooks.py."
    assert path.stat().st_size < 300_000, advice
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1)), advice
    texts = [out.get("text") or out.data.get("text/plain", "") for cell in cells for out in cell.outputs]
    assert not re.findall(r"(?<![\w/])/\w+/\S*|\b[A-Z]:\\\S*", "\n".join(texts)), advice
