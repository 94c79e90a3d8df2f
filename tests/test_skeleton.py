import numpy as np
import pytest
import torch

from poseseg import GHRCPN, Skeleton, YOLOPose, YOLOv5Swin
from poseseg.cli.demo import PHOTO
from poseseg.data.augmentation import Crop, PoseAugmentation
from poseseg.errors import DataError
from poseseg.ops import oks
from poseseg.structures import COCO

ONLY_FLIP = PoseAugmentation(0, 0, 0, 0, 0, flip_probability=1, half_body_probability=0, occlusion_probability=0)


def test_flipping_swaps_the_hands_with_their_visibility_and_undoes_itself():
    skeleton, generator = Skeleton(["l_hand", "r_hand", "head"]), np.random.default_rng(0)
    image, joints = generator.integers(0, 255, (50, 50, 3), np.uint8), np.array([[10.0, 20], [30, 25], [22, 5]])
    person = Crop(image, joints, np.ones(3, bool), np.array([True, False, True]), image)
    whole = np.array([4.5, 4.5, 44.5, 44.5])  # its padded crop is the image itself
    once = ONLY_FLIP.apply(person, whole, skeleton, (50, 50), None, generator)
    assert once.joints.tolist() == [[19, 25], [39, 20], [27, 5]]
    assert once.visible.tolist() == [False, True, True]
    twice = ONLY_FLIP.apply(once, whole, skeleton, (50, 50), None, generator)
    assert all(np.array_equal(a, b) for a, b in zip(twice, person, strict=True))


def test_a_flip_map_must_undo_itself():
    with pytest.raises(DataError, match="points back"):
        Skeleton(list("abcd"), flip=[0, 2, 3, 1])


def test_nothing_is_chosen_by_the_number_of_joints():
    other = Skeleton([f"j{i}" for i in range(17)])
    assert (other.flip, other.limbs) == (None, ())
    assert set(other.sigmas) == set(Skeleton(["j0"]).sigmas) == {0.05}
    with pytest.raises(DataError, match="2 positive numbers"):
        Skeleton(["a", "b"], sigmas=[0.05])


def test_oks_check_values():
    assert oks(torch.tensor([[20, 0], [0, 20]]), torch.zeros(2, 2), torch.tensor(2e4), [0.05] * 2) == pytest.approx(
        0.368, abs=1e-3
    )
    assert oks(torch.tensor([[5.2, 0]]), torch.zeros(1, 2), torch.tensor(1e4), [0.026]) == pytest.approx(
        0.6065, abs=1e-4
    )


@pytest.mark.parametrize("cls", [GHRCPN, YOLOPose])
def test_joints_keep_their_weights_by_name(cls, caplog):
    names = ["neck", *(name.title() for name in reversed(COCO.joints[1:]))]
    with caplog.at_level("INFO"):
        changed = cls.from_pretrained(skeleton=names)
    assert "untrained joints: neck" in caplog.text
    assert "skipped joints: nose" in caplog.text
    before, after = cls.from_pretrained().predict(PHOTO), changed.predict(PHOTO)
    torch.testing.assert_close(after.keypoints[0, 1:].flip(0), before.keypoints[0, 1:], atol=0.05, rtol=0)


def test_new_classes_keep_the_boxes():
    x = torch.rand(1, 3, 64, 64)
    changed = YOLOv5Swin.from_pretrained(class_names=["helmet", "person"])
    torch.testing.assert_close(changed(x)[0], YOLOv5Swin.from_pretrained()(x)[0])
    changed.save_pretrained("two")
    swapped = YOLOv5Swin.from_pretrained("two", class_names=["person", "vest", "helmet"])
    torch.testing.assert_close(swapped(x)[1][..., [2, 0]], changed(x)[1])
