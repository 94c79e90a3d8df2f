"""Teach the action model a class of your own from a few dozen clips, and keep the classes that it has.

python examples/add_action.py CLIPS OUTPUT

CLIPS has a folder of videos, 2 to 4 seconds each, for the new class and for every class that is to stay: for example
detaching/, ordinary/, walking/ and falling/. A skeleton file does as well. Then: poseseg monitor VIDEO --actions OUTPUT
"""

import argparse

import lightning as L

from poseseg import STGCN, ActionDataModule


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips")
    parser.add_argument("output")
    parser.add_argument("--weights", default="stgcn_s")
    parser.add_argument("--steps", type=int, default=300)
    options = parser.parse_args()
    L.seed_everything(0)

    data = ActionDataModule(options.clips)
    model = STGCN.from_pretrained(options.weights, class_names=data.class_names)
    trainer = L.Trainer(max_steps=options.steps, check_val_every_n_epoch=1000, enable_checkpointing=False)
    trainer.fit(model, datamodule=data)
    trainer.validate(model, datamodule=data)
    model.save_pretrained(options.output)


if __name__ == "__main__":
    main()
