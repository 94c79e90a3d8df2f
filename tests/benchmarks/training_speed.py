"""HRNet-W32's training from JPEG files with a stock Trainer, against a plain eager loop on tensors that are ready.

python tests/benchmarks/training_speed.py LABELS [BATCH_SIZE [STEPS [COMPILE]]]
"""

import sys
import time
from itertools import islice

import lightning as L
import torch

import poseseg
from poseseg.tasks.deployable import default_device

labels, *given = sys.argv[1:]
size, steps, compiling = [*given, *("64", "60", "graphs")[len(given) :]]
size, steps, device = int(size), int(steps), default_device()
data = poseseg.PoseDataModule(labels, batch_size=size)


def now():
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def rate(stamps):
    """Of the second half of the steps."""
    settled = stamps[len(stamps) // 2 :]
    return size * (len(settled) - 1) / (settled[-1] - settled[0])


network, stamps = poseseg.HRNetPose().network.to(device, memory_format=torch.contiguous_format), []
optimizer, crops = torch.optim.AdamW(network.parameters()), torch.rand(size, 3, 256, 192, device=device)
for _ in range(steps):
    with torch.autocast(device, torch.bfloat16):
        network(crops).heatmaps.float().square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    stamps.append(now())
plain, stamps = rate(stamps), []

clock = L.pytorch.callbacks.LambdaCallback(on_train_batch_end=lambda *_: stamps.append(now()))
quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "limit_val_batches": 0}
trainer = L.Trainer(max_steps=steps, precision="bf16-mixed", benchmark=True, callbacks=clock, devices=1, **quiet)
trainer.fit(poseseg.HRNetPose(compile=None if compiling == "none" else compiling), data)
print(f"Crops a second on {device}: plain loop {plain:.1f}, Trainer {rate(stamps):.1f}, {rate(stamps) / plain:.2f}x")

for cache_gb in (0, 2):
    loader = poseseg.PoseDataModule(labels, batch_size=size, cache_gb=cache_gb).train_dataloader()
    stamps = [now() for _ in range(4) for _ in islice(loader, 1000 // size)]
    print(f"The loader alone, with {loader.num_workers} workers and cache_gb={cache_gb}: {rate(stamps):.0f}")
