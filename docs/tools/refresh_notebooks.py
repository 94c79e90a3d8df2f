"""Run notebooks at full size, and store them with outputs that are fit to commit.

python docs/tools/refresh_notebooks.py examples/*.ipynb
"""

import base64
import io
import sys
import tempfile

import nbformat
from nbclient import NotebookClient
from PIL import Image


def small_jpeg(png: str) -> str:
    picture = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
    picture.thumbnail((840, 480))
    picture.save(buffer := io.BytesIO(), "JPEG", quality=80, optimize=True)
    return base64.b64encode(buffer.getvalue()).decode()


def refresh(path: str) -> None:
    notebook = nbformat.read(path, 4)
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(notebook, record_timing=False, coalesce_streams=True).execute(cwd=folder)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            # Warnings and Lightning's log name folders of this computer.
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            for output in cell.outputs:
                if png := output.get("data", {}).get("image/png"):
                    output.data = {"image/jpeg": small_jpeg(png)}
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        refresh(argument)
