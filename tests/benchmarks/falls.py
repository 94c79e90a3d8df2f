"""Alarms, their delay and false alarms per hour, by VIDEOS/falls/labels.csv. Other videos show no fall.

python tests/benchmarks/falls.py VIDEOS [POSE_MODEL]
"""

import csv
import re
import sys
from collections import Counter
from pathlib import Path

from poseseg import BehaviorMonitor

folder, monitor = Path(sys.argv[1]), BehaviorMonitor(*sys.argv[2:], runtime="auto")
with (folder / "falls/labels.csv").open() as file:
    spans = {row["file"]: re.search(r"Falling.*?\[([\d.]+)", row["spans_in_seconds"]) for row in csv.DictReader(file)}
starts = {name: float(span[1]) for name, span in spans.items() if span}

delays, false_alarms, calm_seconds = [], 0, 0
for video in sorted(folder.rglob("*.mp4")):
    alarms, identities = [], Counter()
    for result in monitor.run(video):
        alarms += result.alarms
        identities.update(result.instances.identities() if result.analysed else ())
    start = starts.get(video.name)
    if start is None:
        false_alarms, calm_seconds = false_alarms + len(alarms), calm_seconds + result.time
    elif [alarm.action for alarm in alarms] == ["falling"] and 0 <= alarms[0].time - start <= 2:
        delays.append(round(alarms[0].time - start, 2))
    print(video.name, f"fall at {start}", [(a.action, a.track_id, round(a.time, 2)) for a in alarms], dict(identities))
print(f"{len(delays)} of {len(starts)} falls alarm exactly once within 2 s. Delays: {sorted(delays)}")
print(f"{false_alarms} false alarms in {calm_seconds:.0f} s: {3600 * false_alarms / calm_seconds:.0f} an hour")
