"""Train the small ST-GCN as its default weights were, and score it on clips that it has not seen.

python examples/train_stgcn.py CLIPS.npz OUTPUT --minutes 13
"""

import argparse
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import lightning as L

from poseseg import STGCN, ActionDataModule
from poseseg.data import Clip, read_clips, write_clips

HELD_OUT_FAMILY, HELD_OUT_DAYS, BLOCK = "C_M_", ("20240914", "20240916"), 20


def with_split(clip: Clip) -> Clip:
    """The clips name no subjects, so whole days, blocks of neighbouring names and one family of names stay out."""
    if clip.name.startswith(HELD_OUT_FAMILY):
        return replace(clip, split="test")
    number = re.findall(r"\d+", clip.name)[0]
    held_out = number.startswith(HELD_OUT_DAYS) if len(number) >= 8 else int(number) // BLOCK % 5 == 2
    return replace(clip, split="val" if held_out else "train")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips")
    parser.add_argument("output")
    parser.add_argument("--minutes", type=float, default=13)
    options = parser.parse_args()
    L.seed_everything(0)

    found = read_clips(options.clips)
    with tempfile.TemporaryDirectory() as folder:
        write_clips(replace(found, clips=[*map(with_split, found.clips)]), file := Path(folder, "clips.npz"))
        data = ActionDataModule(file, rename={"no_fall": "ordinary", "crouching": "ordinary"}, batch_size=64)
    model = STGCN(
        "small",
        class_names=[name for name in ("ordinary", "walking", "running", "falling") if name in data.class_names],
        frames=20,
        dropout=0.1,
        optimizer="muon",
        learning_rate=5e-3,
        weight_decay=0.1,
        schedule="linear",
        final_lr_scale=0,
    )
    trainer = L.Trainer(
        max_epochs=-1, max_time={"minutes": options.minutes}, precision="bf16-mixed", check_val_every_n_epoch=1000
    )
    trainer.fit(model, datamodule=data)
    model.save_pretrained(options.output, half=True)
    trainer.validate(model, datamodule=data)
    trainer.test(model, datamodule=data)


if __name__ == "__main__":
    main()
