"""Timing several jobs in turns, so that a noisy machine slows them all alike."""

import time

import numpy as np


def race(title, jobs, items, rounds=5, warmups=2):
    """Each job does `items` things a call. Prints its median time for one, and how many times as fast as the first."""
    times = {name: [] for name in jobs}
    for turn in range(-warmups, rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name] += [1e3 * (time.perf_counter() - start) / items] * (turn >= 0)
    print(title)
    first = np.array(next(iter(times.values())))
    for name, own in times.items():
        ratios = first / own
        spread = f"({ratios.min():.2f} to {ratios.max():.2f})"
        print(f"  {name:34} {np.median(own):8.2f} ms {np.median(ratios):6.2f}x {spread}", flush=True)
