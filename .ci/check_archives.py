"""Fail unless the wheel is small enough and holds the whole package, and neither archive holds an untracked file.

python .ci/check_archives.py WHEEL SDIST
"""

import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

LARGEST_WHEEL_MB = 60


def tracked(folder: str) -> set[str]:
    return set(subprocess.check_output(["git", "ls-files", "-z", folder], text=True).split("\0")[:-1])


def main(wheel: Path, sdist: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        in_wheel = {name for name in archive.namelist() if ".dist-info/" not in name}
    with tarfile.open(sdist) as archive:
        in_sdist = {member.name.partition("/")[2] for member in archive if not member.isdir()} - {"PKG-INFO"}
    megabytes = wheel.stat().st_size / 1e6
    print(f"The wheel has {megabytes:.1f} MB in {len(in_wheel)} files, and the sdist {len(in_sdist)} files.")
    problems = [f"The wheel must stay under {LARGEST_WHEEL_MB} MB."] if megabytes >= LARGEST_WHEEL_MB else []
    if Path(".git").exists():
        package = tracked("poseseg")
        problems += [f"The wheel lacks {name}" for name in package - in_wheel]
        problems += [f"The wheel holds the stray file {name}" for name in in_wheel - package]
        problems += [f"The sdist holds the untracked file {name}" for name in in_sdist - tracked(".")]
    else:
        print("This is no git checkout, so stray and missing files were not looked for.")
    if problems:
        sys.exit("\n".join(sorted(problems)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
