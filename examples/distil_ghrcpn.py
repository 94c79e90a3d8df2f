"""The method behind the default GHRCPN: fine-tune a large teacher on the labelled people, then distil it. Needs a GPU.

python examples/distil_ghrcpn.py LABELS OUTPUT --unlabelled PHOTOS --detector facebook/detr-resnet-50
"""

import argparse
import re
from typing import Any

import lightning as L

from poseseg import GHRCPN, PoseDataModule, SimpleBaseline
from poseseg.data import PoseAugmentation


class Teacher(SimpleBaseline):
    """Each transformer layer learns at 0.82 of the rate of the one above it."""

    def parameter_groups(self) -> list[dict[str, Any]]:
        depths = {}
        for name, parameter in self.backbone.named_parameters():
            block = re.search(r"blocks\.(\d+)", name)
            depths[parameter] = int(block[1]) + 1 if block else 0
        top = max(depths.values())
        return [
            group | {"params": [parameter], "lr": group["lr"] * 0.82 ** (top - depths.get(parameter, top))}
            for group in super().parameter_groups()
            for parameter in group["params"]
        ]


def train(model: L.LightningModule, data: PoseDataModule, crops: int) -> None:
    trainer = L.Trainer(max_steps=crops // data.batch_size, devices=1, precision="bf16-mixed")
    trainer.fit(model, datamodule=data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels")
    parser.add_argument("output")
    parser.add_argument("--unlabelled")
    parser.add_argument("--detector", default="yolov5t_swin", help="finds the people in the unlabelled photos")
    parser.add_argument("--teacher_backbone", default="vit_base_patch14_dinov2.lvd142m")
    parser.add_argument("--teacher_crops", type=int, default=450_000)
    parser.add_argument("--crops", type=int, default=1_860_000)
    parser.add_argument("--batch_size", type=int, default=256)
    options = parser.parse_args()
    L.seed_everything(0)

    augmentation = PoseAugmentation(any_rotation_probability=0.08, occlusion_probability=0)
    data = PoseDataModule(options.labels, augmentation=augmentation, batch_size=options.batch_size)
    teacher = Teacher(
        backbone=options.teacher_backbone,
        skeleton=data.skeleton,
        input_size=(224, 168) if "patch14" in options.teacher_backbone else (256, 192),
        learning_rate=1e-3,
        backbone_lr_scale=0.15,
        drop_path_rate=0.2,
    )
    train(teacher, data, options.teacher_crops)

    augmentation = PoseAugmentation(any_rotation_probability=0.08, occlusion_probability=0.5)
    data = PoseDataModule(
        options.labels, augmentation=augmentation, unlabelled=options.unlabelled, batch_size=options.batch_size
    )
    student = GHRCPN(
        "small",
        skeleton=data.skeleton,
        teacher=teacher,
        detector=options.detector,
        optimizer="muon",
        learning_rate=4e-3,
        weight_decay=0.05,
        schedule="linear",
        final_lr_scale=0,
    )
    train(student, data, options.crops)
    student.hparams["detector"] = "yolov5t_swin"
    student.save_pretrained(options.output, half=True)


if __name__ == "__main__":
    main()
