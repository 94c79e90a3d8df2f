"""Train the small YOLOPose from the default person detector, as its default weights were.

python examples/train_yolo_pose.py LABELS OUTPUT --minutes 120
"""

import argparse

import lightning as L
from lightning.pytorch.callbacks import ModelCheckpoint

from poseseg import PoseDataModule, YOLOPose
from poseseg.data import MosaicAugmentation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels")
    parser.add_argument("output")
    parser.add_argument("--minutes", type=float, default=120)
    parser.add_argument("--resume", help="a checkpoint")
    options = parser.parse_args()
    L.seed_everything(1 if options.resume else 0)

    mosaic = MosaicAugmentation(
        canvas=320, mosaic_probability=0.7, scale=(0.35, 0.9), hsv=(0.015, 0.5, 0.4), sideways_probability=0.04
    )
    data = PoseDataModule(options.labels, mosaic=mosaic, batch_size=32, cache_gb=9)
    model = YOLOPose(
        "small",
        skeleton=data.skeleton,
        image_size=512,
        optimizer="muon",
        learning_rate=2.5e-3,
        weight_decay=0.05,
        schedule="linear",
        final_lr_scale=0,
        loss_weights={"box": 0.1, "objectness": 4, "joints": 0.05, "joint_distance": 0.15, "joint_confidence": 0.04},
    ).start_from("yolov5t_swin")
    # The first layers have little left to learn and, with their large maps, cost the most.
    for name in ("stem", "stages.0"):
        model.backbone.get_submodule(name).requires_grad_(False)

    trainer = L.Trainer(
        max_epochs=-1,
        max_time={"minutes": options.minutes},
        precision="bf16-mixed",
        val_check_interval=500,
        check_val_every_n_epoch=None,
        callbacks=[ModelCheckpoint(every_n_train_steps=200)],
    )
    trainer.fit(model, datamodule=data, ckpt_path=options.resume)
    model.save_pretrained(options.output, half=True)


if __name__ == "__main__":
    main()
