"""Corners, looks, mask labels and the two-look inference."""

import json
import math

import albumentations as A
import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from pycocotools import mask as coco_masks

from poseseg import CornerNetSaccade, HandBaseline, HandDataModule, Instances
from poseseg.blocks import CornerPool
from poseseg.cli import main
from poseseg.codecs import corners
from poseseg.data import HandAugmentation, read_annotations, write_annotations
from poseseg.labeling import prelabel
from poseseg.losses.corners import focal_loss, pull_and_push
from poseseg.metrics import MaskScores
from poseseg.models.cornernet_saccade.saccades import Sight, next_looks
from poseseg.ops import mask_box
from poseseg.ops.looks import Look
from tests.figures import photo, save, write_egohands, write_video


def perfect_maps(boxes):
    """What a network that knows the boxes (N, 4) of one 256x256 view would give."""
    zeros = torch.zeros(len(boxes), dtype=torch.long)
    targets = corners.encode(zeros, zeros, boxes, zeros.bool(), (1, 2, 1, 64, 64))
    embeddings, offsets = torch.zeros(1, 2, 1, 64, 64), torch.zeros(1, 2, 2, 64, 64)
    for i, (cells, rests) in enumerate(zip(targets.cells, targets.offsets, strict=True)):
        for corner, ((x, y), rest) in enumerate(zip(cells, rests, strict=True)):
            embeddings[0, corner, 0, y, x], offsets[0, corner, :, y, x] = i + 1, rest
    attention = [level.logit(1e-4) for level in targets.attention]
    return corners.CornerMaps(targets.heat.logit(1e-4), embeddings, offsets, attention)


class Oracle(torch.nn.Module):
    """Sees red and green things perfectly, so that any error is the pipeline's."""

    def forward(self, images, stacks=1):
        maps = []
        for image in images:
            boxes = [mask_box((channel > 0.5).contiguous().numpy()) for channel in image[:2]]
            maps.append(perfect_maps(torch.tensor(np.reshape([b for b in boxes if b.any()], (-1, 4))).float()))
        *fields, attention = zip(*maps, strict=True)
        joined = corners.CornerMaps(
            *map(torch.cat, fields), [torch.cat(level) for level in zip(*attention, strict=True)]
        )
        return [joined], 10 * (torch.nn.functional.avg_pool2d(images[:, :2].sum(1, keepdim=True), 4) - 0.5)


@pytest.fixture(scope="module")
def oracle():
    model = CornerNetSaccade("small")
    model.network = Oracle()
    return model


def discs(size, *circles):
    y, x = np.ogrid[: size[0], : size[1]]
    masks = np.stack([np.hypot(x + 0.5 - cx, y + 0.5 - cy) < radius for cx, cy, radius in circles])
    image = np.zeros((*size, 3), np.uint8)
    image[..., : len(masks)] = 255 * masks.transpose(1, 2, 0)
    return image, torch.from_numpy(masks)


@pytest.mark.parametrize("seed", range(5))
def test_boxes_survive_encoding_and_decoding(seed):
    generator = torch.Generator().manual_seed(seed)
    low = torch.tensor([[10.0, 10], [130, 20], [40, 140]]) + 10 * torch.rand(3, 2, generator=generator)
    boxes = torch.cat([low, low + 20 + 70 * torch.rand(3, 2, generator=generator)], 1)
    found, scores, _ = corners.decode(perfect_maps(boxes), torch.ones(1, 4, dtype=torch.bool))
    found = found[scores > 0.9]
    torch.testing.assert_close(found[found[:, 0].argsort()], boxes[boxes[:, 0].argsort()])


def test_a_corner_on_the_edge_counts_only_where_the_photo_ends_there():
    maps = perfect_maps(torch.tensor([[0.0, 50, 60, 120]]))
    assert corners.decode(maps, torch.tensor([[False, True, True, True]]))[1].max() > 0.9
    assert corners.decode(maps, torch.tensor([[True, False, False, False]]))[1].max() < 0.6


def test_ignored_hands_switch_the_loss_off_and_sizes_choose_the_attention_map():
    boxes, zeros = torch.tensor([[8.0, 8, 104, 60], [200, 200, 212, 212]]), torch.zeros(2, dtype=torch.long)
    targets = corners.encode(zeros, zeros, boxes, torch.tensor([False, True]), (1, 2, 1, 64, 64))
    assert (targets.heat == 1).nonzero()[:, 3:].tolist() == [[2, 2], [15, 26]]
    assert (~targets.counted).nonzero()[:, 3:].tolist() == [[50, 50], [53, 53]]
    assert [level.nonzero()[:, 2:].tolist() for level in targets.attention] == [[[2, 3]], [[4, 7]], [[51, 51]]]


def test_losses_follow_the_formulas():
    logits, targets = torch.tensor([0.3, -1.0, 2.0]), torch.tensor([1, 0.5, 0])
    p = logits.sigmoid().tolist()
    expected = (
        (1 - p[0]) ** 2 * math.log(p[0]) + 0.5**4 * p[1] ** 2 * math.log(1 - p[1]) + p[2] ** 2 * math.log(1 - p[2])
    )
    assert focal_loss(logits, targets).item() == pytest.approx(-expected, rel=1e-5)
    pull, push = pull_and_push(torch.tensor([[0, 0.2], [0.5, 0.5], [0, 1]]), torch.tensor([0, 0, 1]), batch=2)
    assert (pull.item(), push.item()) == pytest.approx(((0.02 / 2 + 0.5) / 2, 0.6 / 2))


@pytest.mark.parametrize("size", [(720, 1280), (1001, 333), (90, 120)])
def test_two_looks_map_masks_back_to_the_photo(size, oracle):
    radius = min(size) / 7
    image, masks = discs(size, (size[1] * 0.3, size[0] * 0.4, radius), (size[1] - radius / 2, size[0] * 0.7, radius))
    hands, coarse = oracle.predict(image), oracle.predict(image, looks=1)
    hands = hands[hands.boxes[:, 0].argsort()]
    truth = Instances(boxes=hands.boxes, scores=hands.scores, masks=masks)
    assert ((hands.masks & masks).sum((1, 2)) / (hands.masks | masks).sum((1, 2))).min() > 0.96
    assert np.abs(hands.boxes.numpy() - [mask_box(mask) for mask in masks.numpy()]).max() <= 1 + radius / 30
    assert len(coarse) == 2
    assert MaskScores()([coarse], [truth])["mIoU"] > 0.93


def test_touching_hands_share_no_pixel_and_a_batch_changes_nothing(oracle):
    image, _ = discs((300, 400), (150, 150, 50), (225, 190, 40))
    together = oracle.predict([image, np.zeros((50, 60, 3), np.uint8), image[::-1]])
    assert [len(hands) for hands in together] == [2, 0, 2]
    assert together[0].masks.sum(0).max() == 1
    assert together[1].masks.shape == (0, 50, 60)
    assert torch.equal(together[0].masks, oracle.predict(image).masks)


def test_hands_on_one_row_each_get_a_close_up_and_repeats_do_not():
    boxes = np.array([[100.0, 100, 300, 300], [104, 100, 300, 300], [900, 100, 1100, 300]])
    attention = [np.zeros((side, side)) for side in (16, 32, 64)]
    attention[2][32, 32] = 0.9
    first = Sight(Look.at_all((720, 1280)), boxes, np.array([0.9, 0.8, 0.7]), np.zeros(3), attention, None)
    expected = [(200, 200, 0.96), (1000, 200, 0.96), (650, 370, 0.8)]
    np.testing.assert_allclose(next_looks(first, (192, 64, 24), 0.5, most=8), expected)
    assert len(next_looks(first, (192, 64, 24), 0.5, most=1)) == 1


def test_mask_scores_on_empty_images():
    def of(*pixels):
        mask = torch.zeros(1, 1, 10, dtype=torch.bool)
        mask[..., list(pixels)] = True
        return Instances(boxes=torch.zeros(1, 4), scores=torch.ones(1), masks=mask)[: bool(pixels)]

    scores = MaskScores()([of(0, 1, 2), of(), of(), of(5)], [of(1, 2, 3, 4), of(), of(0), of()])
    expected = {"mIoU": 1.4 / 4, "mPrec": (2 / 3 + 1) / 4, "mRec": 1.5 / 4, "pooled_IoU": 2 / 7}
    expected["two_class_mIoU"] = (1.4 + 5 / 8 + 1 + 0.9 + 0.9) / 8
    assert {name: value.item() for name, value in scores.items()} == pytest.approx(expected)


def test_corner_pooling_is_the_same_in_training_and_in_onnx():
    pools = torch.nn.Sequential(*(CornerPool(side) for side in ("top", "right")))
    heads, x = CornerNetSaccade("small").network.heads[0].bottom_right.eval(), torch.randn(2, 32, 13, 20)
    assert torch.equal(pools.train()(x), pools.eval()(x))
    for module in (pools, heads):
        torch.onnx.export(module, (x,), "pool.onnx", input_names=["x"], verbose=False)
        result = onnxruntime.InferenceSession("pool.onnx").run(None, {"x": x.numpy()})[0]
        np.testing.assert_allclose(result, (module(x) if module is pools else module(x)[0]).detach(), atol=1e-4)


def test_egohands_is_read_by_order_and_split_by_video(tmp_path):
    folder = write_egohands(tmp_path / "ego", videos=5)
    for sample in read_annotations(folder):
        skin, masks = np.asarray(Image.open(sample.image_path))[..., 0] > 140, sample.instances.masks.numpy()
        assert len(masks) == 2
        assert sample.instances.boxes[0].tolist() == pytest.approx(mask_box(skin[:, :64].copy()), abs=0.5)
        assert (skin ^ masks.any(0)).sum() < 0.12 * skin.sum()
    data, by_frame = HandDataModule(folder), HandDataModule(folder, split_by="frame")
    assert not {s.image_path.parent for s in data.train_set} & {s.image_path.parent for s in data.val_set}
    assert len(data.val_set) == len(by_frame.val_set) == 4
    assert len({sample.image_path.parent for sample in by_frame.val_set}) > 1
    next(folder.rglob("*.jpg")).unlink()
    with pytest.raises(ValueError, match=r"polygons\.mat.*4 frames.*3 images"):
        HandDataModule(folder)


@pytest.mark.parametrize("format", ["coco", "labelme", "yolo"])
def test_polygons_of_other_formats_train(format, tmp_path):
    original = read_annotations(write_egohands(tmp_path / "ego", 1, 2))
    write_annotations(original, tmp_path / "copy", format)
    data = HandDataModule(tmp_path / "copy", val_fraction=0, augmentation=HandAugmentation(close_up_probability=0))
    assert MaskScores()([data.train_set[0].instances], [original[0].instances])["mIoU"] > 0.9
    assert next(iter(data.train_dataloader())).masks.flatten(1).any(1).all()


def paletted(mask, colours):
    picture = Image.fromarray(mask).convert("P")
    picture.putpalette(colours)
    return picture


MASK_FILES = {
    "a.png": lambda mask: Image.fromarray(mask),
    "a_mask.png": lambda mask: Image.fromarray(mask * 255),
    "a.bmp": lambda mask: Image.fromarray(mask > 0),
    "a.PNG": lambda mask: paletted(mask, [0, 0, 0, 128, 0, 0]),
    "a-mask.png": lambda mask: paletted(1 - mask, [255, 255, 255, 0, 0, 0]),
    "a.gif": lambda mask: paletted(mask, [68, 1, 84, 253, 231, 37]),
    "a.tif": lambda mask: Image.fromarray(mask.astype(np.uint16) * 65535),
    "a.mask.png": lambda mask: Image.fromarray(np.dstack([0 * mask] * 3 + [255 * mask])),
    "a.jpg": lambda mask: Image.fromarray(mask * 255),
}


@pytest.mark.parametrize("name", MASK_FILES)
def test_masks_as_people_save_them_give_one_foreground(name, tmp_path):
    mask = np.zeros((100, 200), np.uint8)
    mask[10:50, 21:70] = mask[60:90, 120:181] = 1
    photo(tmp_path / "set/images/a.jpg")
    (tmp_path / "set/masks").mkdir()
    MASK_FILES[name](mask).save(tmp_path / "set/masks" / name)
    (sample,) = read_annotations(tmp_path / "set")
    assert sample.instances.boxes.tolist() == [[21, 10, 70, 50], [120, 60, 181, 90]]
    assert np.array_equal(sample.instances.masks.any(0), mask)


def test_wrong_mask_files_are_named(tmp_path):
    photo(tmp_path / "images/a.jpg")
    (tmp_path / "masks").mkdir()
    Image.new("L", (100, 50)).save(tmp_path / "masks/a.png")
    with pytest.raises(ValueError, match=r"a\.png is 100x50, but a\.jpg is 200x100"):
        read_annotations(tmp_path)
    (tmp_path / "masks/a.png").rename(tmp_path / "masks/b.png")
    with pytest.raises(ValueError, match=r"b\.png.*matches none"):
        read_annotations(tmp_path)


@pytest.mark.parametrize("transform", [None, A.Compose([A.HorizontalFlip(p=1), A.Affine(rotate=30, p=1)])])
def test_views_keep_masks_and_boxes_on_the_hands(transform, tmp_path):
    (tmp_path / "empty").mkdir()
    Image.new("RGB", (80, 60), (0, 0, 90)).save(tmp_path / "empty/wall.png")
    plain = HandAugmentation(skin_probability=0, light_and_blur=False, paste_probability=0.5)
    folder = write_egohands(tmp_path / "ego")
    data = HandDataModule(folder, backgrounds=tmp_path / "empty", augmentation=plain, transform=transform)
    views = data.train_dataloader().dataset
    for view in (views[i % len(views)] for i in range(40)):
        skin, hands = view.image[..., 0] > 130, view.owners > 0
        assert (skin ^ hands).sum() <= 0.2 * hands.sum() + 30
        assert set(np.unique(view.owners)) <= set(range(len(view.boxes) + 1))
        assert view.boxes.tolist() == [mask_box(view.owners == i + 1).tolist() for i in range(len(view.boxes))]


def test_mirroring_swaps_classes_named_left_and_right(tmp_path):
    shapes = [
        {"label": label, "shape_type": "polygon", "points": [[x, 20], [x + 40, 20], [x + 40, 70], [x, 70]]}
        for label, x in (("left_hand", 20), ("right_hand", 130))
    ]
    save(tmp_path / "a.json", shapes=shapes, imagePath=photo(tmp_path / "a.jpg").name)
    mirrored = HandAugmentation(0, (1, 1), 0, flip_probability=1, paste_probability=0)
    view = HandDataModule(tmp_path, augmentation=mirrored).train_dataloader().dataset[0]
    assert view.labels[view.boxes[:, 0].argsort()].tolist() == [0, 1]


def test_boxes_alone_pretrain_but_never_pass_for_background(figures, trainer):
    data, fitter = HandDataModule(figures, batch_size=2), trainer(limit_train_batches=1)
    with pytest.raises(ValueError, match="box but no mask"):
        trainer().fit(CornerNetSaccade("small", class_names=["person"]), datamodule=data)
    fitter.fit(detector := CornerNetSaccade("small", class_names=["person"], masks=False), datamodule=data)
    assert "val/AP" in fitter.callback_metrics
    detector.save_pretrained("boxes")
    hands = CornerNetSaccade.from_pretrained("boxes", class_names=["hand"], masks=True)
    assert torch.equal(
        hands.network.heads[0].top_left.heat[2].weight, detector.network.heads[0].top_left.heat[2].weight
    )


@pytest.mark.parametrize("preset", HandBaseline.presets)
def test_baselines_give_a_logit_for_each_pixel(preset):
    with torch.no_grad():
        assert HandBaseline(preset).eval()(torch.rand(1, 3, 64, 96)).shape == (1, 1, 64, 96)


def test_pre_labelled_hands_are_polygons_that_train(tmp_path, oracle):
    image, masks = discs((300, 400), (150, 150, 50), (300, 190, 40))
    Image.fromarray(image).save(tmp_path / "a.png")
    prelabel(oracle, tmp_path)
    assert "polygon" in {shape["shape_type"] for shape in json.loads((tmp_path / "a.json").read_text())["shapes"]}
    labelled = HandDataModule(tmp_path).train_set[0].instances.masks
    assert len(labelled) == 2
    assert (labelled.any(0) ^ masks.any(0)).sum() < 0.06 * masks.sum()


def test_the_command_writes_masks_and_tracks_them_through_video(tmp_path, oracle, monkeypatch):
    monkeypatch.setattr("poseseg.cli.photos.load", lambda name: oracle)
    images = [discs((120, 160), (50 + 3 * i, 60, 25))[0] for i in range(4)]
    write_video(tmp_path / "in/clip.mp4", images, np.arange(4) / 10)
    Image.fromarray(images[0]).save(tmp_path / "in/still.png")
    assert main(["predict", "in", "--masks", "-o", "out"]) == 0
    (hand,) = json.loads((tmp_path / "out/still.pred.json").read_text())["instances"]
    assert np.array_equal(np.asarray(Image.open("out/still.mask.pred.png")), 255 * coco_masks.decode(hand["masks"]))
    frames = [json.loads(line) for line in (tmp_path / "out/clip.pred.jsonl").read_text().splitlines()]
    assert [[hand["track_ids"] for hand in frame["instances"]] for frame in frames] == [[1]] * 4
