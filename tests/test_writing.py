from dataclasses import replace

import numpy as np
import pytest
import torch

from poseseg import Skeleton
from poseseg.data import Annotations, Sample, read_annotations, write_annotations
from poseseg.data.samples import labelled_instances
from poseseg.errors import DataError
from poseseg.structures.outlines import Outlines, run_lengths
from tests.figures import photo

FORMATS = ["coco", "labelme", "yolo"]


def random_set(folder, seed, skeleton):
    generator, names, samples = np.random.default_rng(seed), ["zebra: 斑马", "no", "unused"], []
    for i, split in enumerate(["train", "train", "train", "val"]):
        count, size = i % 3 + (i == 3), tuple(generator.integers(60, 200, 2).tolist())
        low = generator.uniform(0, 25, (count, 2))
        joints = np.dstack(
            [
                generator.uniform(0, 60, (count, 3, 2)),
                generator.permuted([[0, 1, 2]] * count or np.zeros((0, 3)), axis=1),
            ]
        )
        boxes, labels = (
            np.hstack([low, low + generator.uniform(5, 30, (count, 2))]),
            generator.integers(2, size=count).tolist(),
        )
        instances = labelled_instances(boxes, names, labels, skeleton, joints if skeleton else None)
        samples.append(Sample(photo(folder / str(i) / "same name.jpg", size), instances, split=split))
    return Annotations(samples, names, skeleton)


def by_content(annotations):
    return {sample.image_path.read_bytes(): sample for sample in annotations}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("skeleton", [None, Skeleton(["tail", "right_paw", "left_paw"])])
@pytest.mark.parametrize("seed", range(3))
def test_a_set_written_and_read_back_is_the_same(form, skeleton, seed, tmp_path):
    original = random_set(tmp_path / "source", seed, skeleton)
    write_annotations(original, "out", form)
    found = read_annotations("out")
    assert (found.format, found.class_names, found.skeleton, len(found)) == (form, original.class_names, skeleton, 4)
    for content, sample in by_content(original).items():
        other, expected = by_content(found)[content], sample.instances.tensors()
        assert other.split == sample.split
        torch.testing.assert_close(
            {name: other.instances.tensors()[name] for name in expected}, expected, atol=1e-3, rtol=0
        )


@pytest.mark.parametrize("form", FORMATS)
def test_masks_survive_or_their_loss_is_counted(form, tmp_path):
    blob = np.zeros((100, 200), bool)
    blob[20:30, 50:90:2] = True
    things = labelled_instances(np.array([[10, 10, 60, 50], [50, 20, 89, 30]]), ["hand"])
    things.outlines = Outlines([[[10, 10, 60, 10, 60, 50]], run_lengths(blob)], (100, 200))
    original = Annotations([Sample(photo(tmp_path / "a.jpg"), things)], ["hand"])
    if form == "yolo":
        with pytest.warns(UserWarning, match="left out 1 masks"):
            write_annotations(original, "out", form)
    else:
        write_annotations(original, "out", form)
    (found,) = read_annotations("out")
    assert found.split is None
    assert torch.equal(found.instances.masks[: 1 + (form != "yolo")], things.masks[: 1 + (form != "yolo")])


def test_nothing_is_overwritten_or_left_half_written(tmp_path):
    original = random_set(tmp_path / "source", 0, None)
    with pytest.raises(FileExistsError, match="not empty"):
        write_annotations(original, tmp_path / "source", "coco")
    broken = replace(original, samples=[*original, replace(original[0], image_path=tmp_path / "absent.jpg")])
    with pytest.raises(DataError, match=r"absent\.jpg"):
        write_annotations(broken, "out", "coco")
    assert not list((tmp_path / "out").iterdir())
