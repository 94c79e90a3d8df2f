"""Runs the Python blocks of the README, the manual and the cards.

A page's blocks run in order and share their names. One with `<!-- not run: REASON -->` on the line above it is only
compiled. A page that needs another file gets it from a new entry in STAND_INS.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import lightning as L
import numpy as np
import pytest
import timm
import torch
from PIL import Image

from poseseg.cli.demo import PHOTO
from poseseg.zoo import hub
from tests.figures import figure_at, photo, write_actions, write_coco, write_egohands, write_video

ROOT = Path(__file__).parents[1]
FENCE = re.compile(
    r"(?P<mark>^ *<!-- not run: \S.* -->\n+)?"
    r"^(?P<fence> *`{3,}) *(?P<language>\w*)(?P<options>.*)\n(?P<code>(?:.*\n)*?)(?P=fence) *$",
    re.MULTILINE,
)
BRIEF = {
    "accelerator": "cpu",
    "max_epochs": 1,
    "limit_train_batches": 2,
    "limit_val_batches": 1,
    "num_sanity_val_steps": 0,
}


class Block(NamedTuple):
    language: str
    options: str
    code: str
    line: int
    runs: bool


def blocks_of(text):
    return [
        Block(
            m["language"], m["options"], textwrap.dedent(m["code"]), text.count("\n", 0, m.start("code")), not m["mark"]
        )
        for m in FENCE.finditer(text)
    ]


def python_blocks(page):
    return [block for block in blocks_of(page.read_text(encoding="utf-8")) if block.language in ("python", "py")]


def portraits(folder):
    folder.mkdir()
    for angle in (0, 10):
        Image.open(PHOTO).rotate(angle).save(folder / f"{angle}.jpg")


def short_video(path):
    write_video(path, 3 * [np.array(Image.open(PHOTO))], [0, 0.1, 0.2])


def tiny_detr(folder):
    import transformers

    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4)
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 2}
    no_default = {"backbone": None, "use_timm_backbone": False, "use_pretrained_backbone": False}  # for 5.0
    config = transformers.DetrConfig(backbone_config=backbone, id2label={0: "person"}, **sizes, **no_default)
    transformers.DetrForObjectDetection(config).save_pretrained(folder)
    transformers.DetrImageProcessor().save_pretrained(folder)


def tiny_vitpose(folder):
    from tests.test_hub_models import random_vitpose

    random_vitpose()
    shutil.move("vitpose", folder)


def official_hrnet(path):
    head = torch.nn.Conv2d(32, 17, 1).state_dict(prefix="final_layer.")
    trunk = timm.create_model("hrnet_w32").state_dict()
    unused = r"final_layer|stage4\.2\.fuse_layers\.[123]"
    torch.save({key: tensor for key, tensor in trunk.items() if not re.match(unused, key)} | head, path)


# Made for the pages whose code names them. A folder is opened before a Hub id of the same name.
STAND_INS = {
    "photo.jpg": lambda path: shutil.copy(PHOTO, path),
    "first_person.jpg": lambda path: shutil.copy(PHOTO, path),
    "photos/": portraits,
    "more_photos/": portraits,
    "photos_without_hands/": lambda folder: photo(folder / "noise.jpg"),
    "clip.mp4": short_video,
    "site.mp4": short_video,
    "my_labels/": lambda folder: write_coco(folder, counts=(2, 1)),
    "my_masks/": lambda folder: write_egohands(folder, 2, 2),
    "clips.npz": write_actions,
    "pose_hrnet_w32_256x192.pth": official_hrnet,
    "facebook/detr-resnet-50": tiny_detr,
    "usyd-community/vitpose-base-simple": tiny_vitpose,
}


def run_page(page):
    blocks = python_blocks(page)
    for name, make in STAND_INS.items():
        if any(f'"{name.rstrip("/")}' in block.code for block in blocks if block.runs):
            Path(name).parent.mkdir(exist_ok=True)
            make(Path(name))
    # The action models' pages take one person's poses as given.
    keypoints = np.stack([figure_at(frame / 25, falls_at=0.5) for frame in range(50)])
    names = {"__name__": "manual", "keypoints": keypoints, "scores": np.ones(keypoints.shape[:2])}
    for block in blocks:
        code = compile("\n" * block.line + block.code, str(page), "exec")  # a traceback shows the page's own line
        if block.runs:
            exec(code, names)
    return names


@pytest.fixture
def brief_and_offline(monkeypatch):
    def upload(folder, files, repo_id, *_):
        Path(repo_id).mkdir(parents=True)
        for name in files:
            shutil.copy(folder / name, repo_id)
        return repo_id, "main"

    def refuse(*address, **_):
        pytest.fail(f"A block went to the network ({address}). Add a stand-in, or mark the block as not run.")

    build = L.Trainer.__init__
    monkeypatch.setattr(L.Trainer, "__init__", lambda trainer, **options: build(trainer, **options | BRIEF))
    monkeypatch.setattr(hub, "upload", upload)
    monkeypatch.setattr(hub, "download", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("poseseg/zoo/weights/*/README.md"))]


@pytest.mark.usefixtures("brief_and_offline")
@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.relative_to(ROOT).as_posix())
def test_the_code_of_a_page_runs(page):
    run_page(page)


def test_blocks_share_names_and_only_marked_ones_are_left_out(tmp_path):
    page = tmp_path / "page.md"
    text = """\
```python
ran = ["first"]
```
<!-- not run: needs a GPU -->
```python
ran.append("marked")
```
````markdown
```python
ran.append("quoted")
```
````
- In a list:
    ```python title="last.py"
    ran.append("last")
    ```
"""
    page.write_text(text)
    assert run_page(page)["ran"] == ["first", "last"]
    page.write_text(text.replace('append("last")', "misspelt()"))
    with pytest.raises(AttributeError) as failure:
        run_page(page)
    assert (failure.traceback[-1].path, failure.traceback[-1].lineno + 1) == (page, 15)


def test_the_added_model_passes_the_contract_with_only_its_zoo_entry(tmp_path):
    """Follows docs/adding_a_model.md in a copy of the package."""
    for name in ("poseseg", "tests"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    blocks = blocks_of((ROOT / "docs/adding_a_model.md").read_text(encoding="utf-8"))
    (module, model), (registry, entry) = [(tmp_path / b.options.split('"')[1], b.code) for b in blocks if b.options]
    assert not module.exists()
    assert len(model.splitlines()) < 100
    module.write_text(model)
    context, added = (line[1:] for line in entry.splitlines())
    registry.write_text(registry.read_text().replace(f"\n{context}", f"\n{context}\n{added}"))

    (command,) = (block.code.split() for block in blocks if block.language == "bash")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    result = subprocess.run([sys.executable, "-m", *command, "-v"], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:]
    assert re.search(r"reopens\[Hourglass\] PASSED", result.stdout), result.stdout
