"""What keeps a device busy in training changes nothing that is learnt."""

import numpy as np
import pytest
import torch

import poseseg
from poseseg.data import PoseAugmentation, datasets
from poseseg.data.lighting import relight
from tests.toys import Toy


def test_relighting_varies_by_image_and_moves_nothing():
    images = torch.full((300, 21, 21, 3), 60, dtype=torch.uint8)
    images[:, 10, 10] = torch.tensor([250, 200, 150], dtype=torch.uint8)
    changed = relight(images)
    assert (changed.shape, changed.dtype) == (images.shape, torch.uint8)
    assert (changed == images).flatten(1).all(1).float().mean() == pytest.approx(0.4 * 0.9 * 0.85, abs=0.08)
    assert torch.equal(changed, changed.flip(1, 2))
    assert (changed[:, 0, 0].float().std(1) < 0.6).all()  # grey stays grey
    assert 5 < changed[:, 0, 0].min() < 25 < 70 < changed[:, 0, 0].max() < 85


@pytest.mark.parametrize("lit", [True, False])
def test_the_student_sees_the_light_change_and_the_teacher_does_not(lit, figures, trainer):
    model, seen = Toy(), []
    model.on_train_batch_start = lambda batch, _: seen.append(torch.equal(batch.image, batch.clean))
    augmentation = PoseAugmentation(occlusion_probability=0, light_and_blur=lit)
    trainer(limit_val_batches=0).fit(model, poseseg.PoseDataModule(figures, augmentation=augmentation))
    assert set(seen) == {not lit}


@pytest.mark.parametrize("workers", [0, 2])
def test_photos_are_decoded_once(workers, figures, monkeypatch):
    loader = poseseg.PoseDataModule(figures, num_workers=workers, batch_size=1).train_dataloader()
    first = [*loader] if not workers else []
    monkeypatch.setattr(datasets, "read_image", None)
    assert len([*loader]) >= max(8, len(first))


def test_the_cache_keeps_to_its_room(figures):
    crops = poseseg.PoseDataModule(figures, num_workers=2, cache_gb=1.5e-4).train_dataloader().dataset
    assert all(crop.image.any() for crop in map(crops.__getitem__, range(len(crops))))
    assert 0 < np.sum([image.nbytes for image, _ in crops.images.kept.values()]) <= 1.5e5


def test_a_compiled_step_learns_what_a_plain_one_does(figures, trainer):
    from torch._dynamo.utils import counters

    states, before = [], counters["stats"]["unique_graphs"]
    for mode in (None, "graphs"):
        torch.manual_seed(0)
        model = Toy(compile=mode, optimizer="sgd", learning_rate=0.1)
        trainer(max_epochs=2).fit(model, poseseg.PoseDataModule(figures, batch_size=4))
        states.append(model.state_dict())
    torch.testing.assert_close(*states, atol=1e-4, rtol=1e-3)
    assert counters["stats"]["unique_graphs"] == before + 1
