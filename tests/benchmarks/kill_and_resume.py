"""Kill `poseseg fit` with SIGKILL, resume it from its newest checkpoint, and see that it finishes. For Linux.

python -m tests.benchmarks.kill_and_resume [TRIALS]

TRIALS kills come at random moments, and as many while a checkpoint is being written. The temporary folder is on
another file system than the run, as it is on a cluster or with a mounted disk.
"""

import multiprocessing
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import torch

import poseseg
from poseseg.cli import lightning_cli, main
from tests.figures import write_coco

EPOCHS, STEPS_PER_EPOCH = 4, 2
MODEL = ["--model=HRNetPose", "--model.preset=w16_shallow", "--model.input_size=[64,64]", "--model.detector=null"]
OPTIONS = [f"--trainer.max_epochs={EPOCHS}", "--trainer.accelerator=cpu", "--trainer.num_sanity_val_steps=0"]
OPTIONS += ["--data=../set", "--data.batch_size=2", "--data.num_workers=0", "--output=mine"]


def fit(folder, words):
    os.chdir(folder)
    with Path("output.txt").open("a") as log:
        sys.stdout = sys.stderr = log
        os.dup2(log.fileno(), 2)
        status = main(["fit", *words, *OPTIONS])
    os._exit(status)


def started(folder, words):
    """Forked, which saves importing everything again."""
    process = multiprocessing.get_context("fork").Process(target=fit, args=(folder, words))
    process.start()
    return process


def wait_for(condition, process):
    while not condition() and process.is_alive():
        time.sleep(0.0002)


def trial(folder, aimed, seconds, generator):
    """Returns whether the kill left half a file, the checkpoint that was resumed, and whether the run finished."""
    saved = folder / "lightning_logs/version_0/checkpoints"
    process = started(folder, MODEL)
    wait_for(lambda: any(saved.glob("*.ckpt")), process)
    if aimed:
        epoch = generator.randrange(EPOCHS - 1)
        wait_for(lambda: [file.name.startswith(f"epoch={epoch}") for file in saved.iterdir()] == [True], process)
        wait_for(lambda: len(list(saved.iterdir())) > 1, process)
    time.sleep(generator.uniform(0, 0.002 if aimed else seconds))
    process.kill()
    process.join()
    if process.exitcode == 0:  # it had finished
        return None
    sizes = [file.stat().st_size for file in saved.iterdir()]
    newest = max(saved.glob("*.ckpt"), key=lambda file: file.name)
    (resumed := started(folder, [f"--ckpt_path={newest}"])).join()
    return min(sizes) < 0.99 * max(sizes), newest.name, resumed.exitcode == 0 and is_complete(folder)


def is_complete(folder):
    last = torch.load(max(folder.rglob("*.ckpt"), key=lambda file: file.name), weights_only=True)
    weights = poseseg.load(folder / "mine").state_dict()
    same = all(torch.equal(tensor, last["state_dict"][key]) for key, tensor in weights.items())
    return same and last["global_step"] == EPOCHS * STEPS_PER_EPOCH


if __name__ == "__main__":
    trials, generator = int(sys.argv[1]) if sys.argv[1:] else 10, random.Random(0)
    torch.set_num_threads(1)
    for name in lightning_cli.MODEL_MODULES:
        lightning_cli.model_class(name)
    with tempfile.TemporaryDirectory(dir=".") as place, tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        root, tempfile.tempdir = Path(place).absolute(), elsewhere
        write_coco(root / "set", counts=(2 * STEPS_PER_EPOCH, 1))
        whole = started(folder := Path(tempfile.mkdtemp(dir=root)), MODEL)
        wait_for(lambda: any(folder.glob("*/*/checkpoints/*.ckpt")), whole)
        start = time.monotonic()
        whole.join()
        seconds, failures = time.monotonic() - start, 0
        assert whole.exitcode == 0, (folder / "output.txt").read_text()
        for aimed in (False, True):
            outcomes = []
            while len(outcomes) < trials:
                with tempfile.TemporaryDirectory(dir=root) as run:
                    if outcome := trial(Path(run), aimed, seconds, generator):
                        outcomes.append(outcome)
                        print(*outcome, "" if outcome[2] else Path(run, "output.txt").read_text()[-200:], flush=True)
            halves, _, finished = zip(*outcomes, strict=True)
            moment = "aimed at a write" if aimed else "at random"
            print(f"Killed {moment}: {sum(finished)} of {trials} resumed and finished; {sum(halves)} left half a file.")
            failures += trials - sum(finished)
    sys.exit(failures > 0)
