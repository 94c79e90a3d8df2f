import json
import shutil

import numpy as np
import pytest
import scipy.io
import torch

from poseseg import DetectionDataModule, PoseDataModule, YOLOPose
from poseseg.data import coco_results, read_annotations
from poseseg.errors import DataError
from poseseg.metrics import KeypointAP
from poseseg.structures import LSP, MPII
from tests.figures import photo, save, tiny_pose_model, write_coco


def edit(file, change):
    content = json.loads(file.read_text())
    change(content)
    file.write_text(json.dumps(content))


def test_classes_are_matched_by_name_and_results_keep_their_ids(tmp_path):
    categories = [{"id": 0, "name": "cat"}, {"id": 3, "name": "dog"}, {"id": 90, "name": "emu"}]
    for split, listed in (("train", categories), ("val", categories[::-1])):
        images = [{"id": 7, "file_name": photo(tmp_path / f"{split}.jpg").name}]
        records = [{"image_id": 7, "category_id": i, "bbox": [1, 2, 30, 40]} for i in (90, 0)]
        save(tmp_path / f"{split}.json", images=images, annotations=records, categories=listed)
    data = DetectionDataModule(tmp_path)
    assert data.class_names == ["cat", "dog", "emu"]
    assert data.train_set[0].instances.labels.tolist() == data.val_set[0].instances.labels.tolist() == [2, 0]
    results = coco_results(data.val_set, [data.val_set[0].instances])
    assert [(result["image_id"], result["category_id"]) for result in results] == [(7, 90), (7, 0)]
    assert DetectionDataModule(tmp_path, classes=["emu"]).val_set[0].instances.labels.tolist() == [0]


def test_missing_fields_are_derived(tmp_path):
    file = write_coco(tmp_path / "set") / "annotations/val.json"
    edit(file, lambda content: content["annotations"][0].update(id=0, area=0))
    truths, metric = [sample.instances for sample in read_annotations(file)], KeypointAP()
    assert all(people.areas > 1000 for people in truths)
    assert metric(truths, truths)["AP"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"keypoints": [1, 2, 2]}, r"val.json: annotations\[0\]: keypoints must be 17 x 3"),
        ({"bbox": [1, 2, float("nan"), 4]}, "finite"),
        ({"image_id": 99}, "not in images"),
        ({"category_id": 5}, "not in categories"),
        ({"segmentation": {"size": [96, 128], "counts": [5]}}, "do not add up"),
    ],
)
def test_a_wrong_field_is_named(change, message, tmp_path):
    file = write_coco(tmp_path / "set") / "annotations/val.json"
    edit(file, lambda content: content["annotations"][0].update(change))
    with pytest.raises(DataError, match=message):
        read_annotations(file)


@pytest.mark.parametrize("build", [tiny_pose_model, lambda: YOLOPose("small", image_size=64)])
def test_negatives_bare_boxes_crowds_and_joints_outside_all_train(build, tmp_path, trainer):
    def untidy(content):
        first, second, third, _ = content["annotations"][:4]
        first["keypoints"], second["iscrowd"] = [0] * 51, 1
        third["keypoints"][-6:] = [0, 0, 0, 40, 1.07 * 96, 2]
        del content["annotations"][3]

    folder = write_coco(tmp_path / "set")
    for split in ("train", "val"):
        edit(folder / f"annotations/{split}.json", untidy)
    data, fitter = PoseDataModule(folder, batch_size=2), trainer()
    fitter.fit(build(), datamodule=data)
    assert [len(sample.instances) for sample in data.train_set[:4]] == [1, 1, 1, 0]
    assert data.train_set[2].instances.keypoint_scores[0, -2:].tolist() == [0, 1]
    assert fitter.callback_metrics["train/loss"].isfinite()


def test_the_joint_filter_counts_inclusively(tmp_path):
    def thin_out(content):
        for record, count in zip(content["annotations"], (9, 10, 15, 16), strict=True):
            record["keypoints"][3 * count :] = [0] * (51 - 3 * count)

    edit(write_coco(tmp_path / "set", counts=(4, 1)) / "annotations/train.json", thin_out)
    crops = PoseDataModule(tmp_path / "set", min_joints=10, max_joints=15).train_dataloader().dataset
    assert [int(crops[i].labelled.sum()) for i in range(len(crops))] == [10, 15]


def test_an_edit_of_the_same_length_is_seen(tmp_path):
    file = write_coco(tmp_path / "set") / "annotations/val.json"
    assert read_annotations(file).skeleton.joints[0] == "nose"
    file.write_text(file.read_text().replace("nose", "beak"))
    assert read_annotations(file).skeleton.joints[0] == "beak"


def frames(folder, names):
    for name in names:
        save(photo(folder / f"{name}.jpg", (8, 8)).with_suffix(".json"), shapes=[], imagePath=f"{name}.jpg")
    return folder


def held_out(folder, seed=0):
    return [sample.image_path.stem for sample in DetectionDataModule(folder, seed=seed).val_set]


def test_the_automatic_split_keeps_videos_whole(tmp_path):
    frames(tmp_path, [f"rank{9 - frame}_cam{video}_{frame}" for video in range(5) for frame in range(6)])
    splits = [held_out(tmp_path, seed) for seed in range(5)]
    assert all(len(held) == 6 and len({name.split("_")[1] for name in held}) == 1 for held in splits)
    assert len({tuple(held) for held in splits}) > 1
    assert held_out(tmp_path) == splits[0]


def test_one_video_gives_a_run_of_frames_without_copies_of_training_images(tmp_path):
    numbers = sorted(map(int, held_out(frames(tmp_path, map(str, range(20))))))
    assert numbers == list(range(numbers[0], numbers[0] + 4))
    shutil.copy(tmp_path / f"{numbers[0]}.jpg", tmp_path / f"{(numbers[0] + 10) % 20}.jpg")
    assert sorted(map(int, held_out(tmp_path))) == numbers[1:]


def test_missing_and_resized_images_are_found_before_training(tmp_path):
    folder = write_coco(tmp_path / "set")
    (folder / "val/val_1.png").unlink()
    photo(folder / "train/train_0.png", (48, 64))
    with pytest.raises(DataError, match=r"(?s)2 images.*resized.*val_1\.png does not exist"):
        PoseDataModule(folder).setup("fit")


def test_mpii_with_head_boxes_is_scored_by_pckh(tmp_path, trainer):
    record = {
        "image": "a.jpg",
        "center": [101, 51],
        "scale": 0.4,
        "joints": [[11, 21]] * 16,
        "joints_vis": [0] + [1] * 15,
    }
    photo(tmp_path / "images/a.jpg")
    (tmp_path / "annot").mkdir()
    (tmp_path / "annot/valid.json").write_text(json.dumps([record, record]))
    scipy.io.savemat(
        tmp_path / "annot/gt_valid.mat", {"headboxes_src": np.array([[0, 0], [30, 40]])[..., None].repeat(2, 2)}
    )
    data = PoseDataModule(tmp_path)
    people = data.val_set[0].instances
    assert (data.skeleton, people.keypoints[0, 1].tolist(), people.head_sizes.tolist()) == (MPII, [10, 20], [30, 30])
    assert people.boxes[0].tolist() == [60, 16, 140, 96]
    scores = trainer().validate(tiny_pose_model(skeleton="mpii"), datamodule=data, verbose=False)[0]
    assert {"val/PCKh/wrist", "val/synthetic_occlusion/people_10", "val/true_boxes"} <= set(scores)


def test_3doh50k(tmp_path):
    for split in ("trainset", "testset"):
        photo(tmp_path / split / "images/00000.jpg")
        record = {"img_path": "images\\00000.jpg", "bbox": [[5, 6], [70, 90]], "lsp_joints_2d": [[10, 20]] * 14}
        save(tmp_path / split / "annots.json", **{"00000": record})
    data = PoseDataModule(tmp_path)
    data.setup("test")
    assert data.skeleton == LSP
    assert data.test_set[0].instances.boxes.tolist() == [[5, 6, 70, 90]]


@pytest.mark.parametrize(
    ("file", "joints"),
    [("crowdpose/test_crowdpose.json", 14), ("ochuman/test_ochuman.json", 17), ("mpii/test_mpii.json", 16)],
)
def test_real_files_agree_with_the_default_model(file, joints, shared, ghrcpn):
    samples, errors = read_annotations(shared / "data/formats" / file), []
    assert len(samples.skeleton) == joints
    for sample in samples:
        truth = sample.instances
        guess = ghrcpn.predict(sample.image_path, boxes=truth.boxes).to_skeleton(samples.skeleton)
        relative = (guess.keypoints - truth.keypoints).norm(dim=2) / (truth.boxes[:, 3] - truth.boxes[:, 1])[:, None]
        errors.append(relative[truth.keypoint_scores * guess.keypoint_scores > 0.5])
    assert torch.cat(errors).quantile(0.25) < 0.04  # in OCHuman, many guesses are of the other person
