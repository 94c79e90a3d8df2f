"""Train the small CornerNet-Saccade as its default weights were, or a U-Net on the same views for as long.

python examples/train_hands.py EGOHANDS PHOTOS_WITHOUT_HANDS OUTPUT --minutes 35 [--unet]
"""

import argparse
from dataclasses import replace
from typing import Any

import lightning as L

from poseseg import CornerNetSaccade, HandBaseline, HandDataModule
from poseseg.data import HandAugmentation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels")
    parser.add_argument("backgrounds")
    parser.add_argument("output")
    parser.add_argument("--minutes", type=float, default=35)
    parser.add_argument("--unet", action="store_true")
    options = parser.parse_args()
    L.seed_everything(0)

    # U-Net only ever sees whole frames.
    views = HandAugmentation(close_up_probability=0 if options.unet else 0.5)
    data = HandDataModule(options.labels, backgrounds=options.backgrounds, augmentation=views, cache_gb=3)
    # Every twelfth frame stays out too, for a score as the paper's split by frame would give.
    data.train_set = replace(data.train_set, samples=[s for i, s in enumerate(data.train_set) if i % 12 != 11])

    settings: dict[str, Any] = {
        "optimizer": "muon",
        "learning_rate": 3e-3,
        "backbone_lr_scale": 0.4,
        "weight_decay": 0.05,
        "schedule": "linear",
        "final_lr_scale": 0,
    }
    if options.unet:
        model = HandBaseline("unet_resnet18", imagenet=True, **settings | {"optimizer": "adamw", "learning_rate": 1e-3})
    else:
        looks: dict[str, Any] = {"close_ups": (112, 112, 64), "score_threshold": 0.3, "embedding_gap": 0.5}
        model = CornerNetSaccade("small", **looks, **settings).start_from("yolov5t_swin")
        for name in ("stem", "stages.0"):
            model.backbone.get_submodule(name).requires_grad_(False)

    trainer = L.Trainer(
        max_epochs=-1, max_time={"minutes": options.minutes}, precision="bf16-mixed", limit_val_batches=0
    )
    trainer.fit(model, datamodule=data)
    model.save_pretrained(options.output, half=True)


if __name__ == "__main__":
    main()
