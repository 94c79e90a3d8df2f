"""`poseseg monitor`"""

import signal
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from poseseg.cli import add_runtime_arguments, verb_parser


def main(arguments: list[str]) -> None:
    parser = verb_parser("monitor")
    parser.add_argument("source", help="a video, a webcam's number, an rtsp:// address, or - to read one from stdin")
    parser.add_argument("-o", "--output", type=Path, help="a new folder; default: monitoring/DATE_TIME/")
    parser.add_argument("-m", "--model", default="ghrcpn_s", help="the pose model; default: %(default)s")
    parser.add_argument("--detector", help="for a top-down model, in place of its own")
    parser.add_argument("--actions", default="stgcn_s", help="the action model; default: %(default)s")
    parser.add_argument("--unsafe", nargs="+", metavar="CLASS", help="default: all but ordinary and walking")
    parser.add_argument("--threshold", type=float, default=0.5, help="the least probability; default: %(default)s")
    parser.add_argument("--rate", type=float, default=10, help="frames to analyse a second, 0 for all; default: 10")
    parser.add_argument("--no_video", "--no-video", action="store_true", help="write no annotated video")
    add_runtime_arguments(parser)
    options, extra = parser.parse_known_args(arguments)
    if extra:  # argparse would print them, and one may be an address with a password
        parser.error(f"unrecognized arguments: {' '.join('ADDRESS' if '@' in word else word for word in extra)}")

    from poseseg.monitor import Alarm, AlarmEnd, BehaviorMonitor

    source = sys.stdin.readline().strip() if options.source == "-" else options.source
    output = options.output or Path("monitoring", time.strftime("%Y-%m-%d_%H-%M-%S"))
    monitor = BehaviorMonitor(
        options.model,
        options.actions,
        options.detector,
        options.unsafe,
        options.threshold,
        rate=options.rate or None,
        device=options.device,
        runtime=options.runtime,
    )
    frames, alarms, started = 0, 0, time.perf_counter()

    def on_alarm(alarm: Alarm) -> None:
        nonlocal alarms
        alarms += 1
        print(f"{alarm.time:9.1f} s  ALARM  {alarm.action}, person {alarm.track_id}, {alarm.score:.2f}", flush=True)

    def on_event(event: Any) -> None:
        if not isinstance(event, AlarmEnd):
            print(f"{event.time:9.1f} s  {event.kind}  {event.reason}", flush=True)

    results = monitor.run(
        int(source) if source.isdecimal() else source, output, not options.no_video, on_alarm, on_event
    )
    # A service manager stops a program with SIGTERM, which should leave valid files as Ctrl-C does.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), closing(results):
            for _ in results:
                frames += 1
    finally:
        signal.signal(signal.SIGTERM, handler)
    rate = frames / (time.perf_counter() - started)
    print(f"{alarms} alarms in {frames} frames, at {rate:.0f} frames/s. Results are in {output}.")
