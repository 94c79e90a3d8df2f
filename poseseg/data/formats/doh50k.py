"""3DOH50K (Zhang et al. 2020): one occluded person per frame, with LSP's joints."""

from pathlib import Path
from typing import Any

import numpy as np

from poseseg.data.formats.common import locate_images, numbers, reading
from poseseg.data.samples import Annotations, Sample, labelled_instances
from poseseg.files import Spellings, read_json
from poseseg.structures import LSP

# The release does not say which joints are hidden. A file of this name beside annots.json may: id to 14 flags.
HIDDEN_FLAGS = "hidden_joints.json"


def recognises(content: Any) -> bool:
    first = next(iter(content.values()), None) if isinstance(content, dict) else None
    return isinstance(first, dict) and "lsp_joints_2d" in first


def read(file: Path, content: dict[str, Any], images: Path | None = None) -> Annotations:
    side_file = Spellings().find_file(file.with_name(HIDDEN_FLAGS))
    hidden = read_json(side_file) if side_file else None
    names, labels = [], []
    for key, record in content.items():
        with reading(side_file or file, "the file"):
            flags = 2 - (numbers([0] * len(LSP) if hidden is None else hidden[key], key, len(LSP)) > 0)
        with reading(file, f"record {key}"):
            names.append(record["img_path"].strip())
            box = numbers(record["bbox"], "bbox", 1, 4)
            joints = np.column_stack(
                [numbers(record["lsp_joints_2d"], "lsp_joints_2d", len(LSP), -1)[:, [0, 1]], flags]
            )
        labels.append(labelled_instances(box, ["person"], None, LSP, joints[None], hidden is not None))
    rows = zip(locate_images(file, names, images), labels, content, strict=True)
    return Annotations([Sample(path, instances, image_id=key) for path, instances, key in rows], ["person"], LSP)
