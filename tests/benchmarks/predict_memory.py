"""Resident memory of `poseseg predict` over 1,000 photos, one of which is cut short. Linux only."""

import argparse
import itertools
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from poseseg.media import find_images


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", help="a folder; its photos are repeated as needed")
    sources = itertools.cycle(find_images(parser.parse_args().photos))
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out")
        for i in range(1000):
            shutil.copyfile(next(sources), Path(folder, f"{i:04}.jpg"))
        (cut := Path(folder, "0500.jpg")).write_bytes(cut.read_bytes()[:4000])
        process, peaks = subprocess.Popen([sys.executable, "-m", "poseseg", "predict", folder, "-o", output]), {}
        while process.poll() is None:
            part = min(4, len(list(output.glob("*.json"))) // 200)
            pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
            peaks[part] = max(peaks.get(part, 0), pages * 4096 // 10**6)
            time.sleep(0.25)
        print("Peak MB in each 200 photos:", list(peaks.values()))
        print("Pictures:", len(list(output.glob("*.jpg"))), "Exit status:", process.returncode)


if __name__ == "__main__":
    main()
