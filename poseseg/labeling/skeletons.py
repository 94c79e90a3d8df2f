"""From labelled videos to one skeleton file, which trains without them."""

from pathlib import Path
from typing import Any

from poseseg.data import Clips, read_clips, write_clips
from poseseg.files import PathLike


def extract_skeletons(videos: PathLike, file: PathLike, pose_model: Any = "ghrcpn_s") -> Clips:
    """Read a folder as `ActionDataModule` does, and write its clips to a new .npz file."""
    if (target := Path(file).expanduser()).exists():
        raise FileExistsError(f"{target} exists, and is not overwritten. Choose a new name.")
    clips = read_clips(videos, pose_model=pose_model)
    write_clips(clips, target)
    return clips
