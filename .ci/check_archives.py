"""Fail unless the wheel is small enough, and each archive holds just the tracked files that belong in it.

python .ci/check_archives.py WHEEL SDIST
"""

import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

LARGEST_WHEEL_MB = 60


def differences(archive: Path, held: set[str], *pathspecs: str) -> list[str]:
    listing = subprocess.run(["git", "ls-files", "-z", *pathspecs], capture_output=True, text=True, check=True)
    tracked = set(listing.stdout.split("\0")[:-1])
    stray = [f"{archive.name} holds the stray file {name}" for name in sorted(held - tracked)]
    return stray + [f"{archive.name} lacks {name}" for name in sorted(tracked - held)]


def main(wheel: Path, sdist: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        in_wheel = {name for name in archive.namelist() if ".dist-info/" not in name}
    with tarfile.open(sdist) as archive:
        in_sdist = {member.name.partition("/")[2] for member in archive if not member.isdir()} - {"PKG-INFO"}
    problems = differences(wheel, in_wheel, "poseseg") + differences(sdist, in_sdist, ".", ":!.ci", ":!.github")
    if (megabytes := wheel.stat().st_size / 1e6) >= LARGEST_WHEEL_MB:
        problems.append(f"{wheel.name} has {megabytes:.1f} MB, and must stay under {LARGEST_WHEEL_MB}")
    if problems:
        sys.exit("\n".join(problems))
    print(f"The wheel has {megabytes:.1f} MB in {len(in_wheel)} files, and the sdist {len(in_sdist)} files.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
