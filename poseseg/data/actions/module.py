"""The DataModule of the action models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import lightning as L
import numpy as np
from lightning.pytorch.utilities import rank_zero_info
from torch.utils.data import DataLoader, Dataset

from poseseg.codecs.motion import MotionCodec
from poseseg.data.actions.augmentation import MotionAugmentation
from poseseg.data.actions.clips import Clip, Clips, hold_out_clips
from poseseg.data.actions.files import read_npz, read_pyskl
from poseseg.data.actions.videos import read_videos
from poseseg.data.datasets import generator_for
from poseseg.data.module import check_val_fraction, loader_for_training, require_classes
from poseseg.errors import DataError, first_few, warn
from poseseg.files import PathLike
from poseseg.media import files_under
from poseseg.media.video import VIDEO_SUFFIXES
from poseseg.structures import Skeleton, SkeletonLike

_FILE_SUFFIXES = (".npz", ".pkl", ".pickle")


def read_clips(
    path: PathLike,
    skeleton: SkeletonLike = "coco",
    frame_rate: float = 30,
    class_names: Sequence[str] | None = None,
    protocol: str | None = None,
    pose_model: Any = "ghrcpn_s",
) -> Clips:
    """Read a skeleton file, or a folder of videos. The arguments are those of `ActionDataModule`."""
    source = Path(path).expanduser().absolute()
    if not source.exists():
        raise FileNotFoundError(f"{source} does not exist. Give a skeleton file or a folder of videos.")
    if not frame_rate > 0:
        raise ValueError(f"frame_rate must be positive, not {frame_rate}.")
    if source.is_dir():
        files = [file for file in files_under(source) if file.suffix.lower() in {*_FILE_SUFFIXES, *VIDEO_SUFFIXES}]
        if len(files) != 1 or files[0].suffix.lower() in VIDEO_SUFFIXES:
            return read_videos(source, pose_model)
        source = files[0]
    if source.suffix.lower() == ".npz":
        return read_npz(source, Skeleton.of(skeleton), frame_rate)
    if source.suffix.lower() in _FILE_SUFFIXES:
        return read_pyskl(source, Skeleton.of(skeleton), frame_rate, class_names, protocol)
    raise DataError(f"{source} is no skeleton file ({', '.join(_FILE_SUFFIXES)}). For videos, give their folder.")


class Windows(Dataset[tuple[np.ndarray, int, int]]):
    """For each clip: a window (3, T, K), its class, and the clip's index. Unaugmented, it is the most eventful one."""

    def __init__(
        self,
        clips: Sequence[Clip],
        class_names: list[str],
        skeleton: Skeleton,
        codec: MotionCodec,
        augmentation: MotionAugmentation | None,
    ) -> None:
        self.class_names, self.skeleton, self.codec, self.augmentation = class_names, skeleton, codec, augmentation
        windows = [(clip, codec.most_eventful(clip.motion)) for clip in clips]
        self.clips = [(clip, window) for clip, window in windows if window is not None]
        if short := [clip.name for clip, window in windows if window is None]:
            warn(f"Left out {len(short)} clips with under {codec.seconds / 4} s of clear poses: {first_few(short)}.")

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, index: int) -> tuple[np.ndarray, int, int]:
        clip, plain = self.clips[index]
        if self.augmentation is not None:
            motion = clip.motion.select(clip.motion.known().any(1))
            window, label = self.augmentation.apply(
                motion, clip.label, self.class_names, self.skeleton, self.codec, generator_for(index)
            )
            if window is not None:
                return window, self.class_names.index(label), index
        return plain, self.class_names.index(clip.label), index


class ActionDataModule(L.LightningDataModule):
    """Labelled clips of one person each.

    Args:
        path: A skeleton file (.npz, or pyskl's .pkl); a folder with one folder of videos per class; or a folder of
            videos with LabelImg frames.
        skeleton: The joints of a file that does not name them.
        frame_rate: Of a file that has no times.
        class_names: What a pyskl file's label numbers mean.
        protocol: Which of a pyskl file's splits to use, such as "xsub".
        pose_model: What finds the joints in videos: a model, or anything that `poseseg.load` opens.
        rename: New names for labels; several may share one. The class "ordinary" raises no alarm.
        augmentation: How to vary the windows.
        batch_size: Per process.
        num_workers: Loader processes.
        val_fraction: The share of each class to hold out, by whole videos, when there is no validation split.
        seed: Of that split.
    """

    # Clips are converted to the joints of whichever model trains on them, so trained weights keep their own.
    follows_model = ("skeleton",)

    def __init__(
        self,
        path: str | Path,
        skeleton: SkeletonLike = "coco",
        frame_rate: float = 30,
        class_names: list[str] | None = None,
        protocol: str | None = None,
        pose_model: Any = "ghrcpn_s",
        rename: Mapping[str, str] | None = None,
        augmentation: MotionAugmentation | None = None,
        batch_size: int = 16,
        num_workers: int = 0,
        val_fraction: float = 0.2,
        seed: int = 0,
    ) -> None:
        super().__init__()
        check_val_fraction(val_fraction)
        self.path, self.batch_size, self.num_workers = Path(path), batch_size, num_workers
        self.augmentation = augmentation or MotionAugmentation()
        found, names = read_clips(path, skeleton, frame_rate, class_names, protocol, pose_model), dict(rename or {})
        if unknown := [name for name in names if name not in found.class_names]:
            raise DataError(f"{path} has no label {unknown[0]!r} to rename. It has {found.class_names}.")
        self.skeleton = found.skeleton
        self.class_names = list(dict.fromkeys(names.get(name, name) for name in found.class_names))
        clips = [replace(clip, label=names.get(clip.label, clip.label)) for clip in found.clips]
        self.train_set = [clip for clip in clips if clip.split in ("train", None)]
        self.val_set, self.test_set = ([clip for clip in clips if clip.split == split] for split in ("val", "test"))
        if not self.val_set:
            self.train_set, self.val_set = hold_out_clips(self.train_set, val_fraction, seed)
            rank_zero_info(f"{path} has no validation split: holding out {len(self.val_set)} of {len(clips)} clips.")

    def _windows(self, clips: list[Clip], augmentation: MotionAugmentation | None = None) -> Windows:
        """With the window, the joints and the order of classes of the model that is being trained."""
        model = self.trainer.lightning_module if self.trainer else None
        class_names, skeleton = (
            getattr(model, "class_names", self.class_names),
            getattr(model, "skeleton", self.skeleton),
        )
        codec = getattr(model, "codec", MotionCodec(30, 2.0))
        if not isinstance(codec, MotionCodec):
            raise DataError(f"{self.path} holds actions, which a {type(model).__name__} cannot learn. Use STGCN.")
        require_classes(self.path, self.class_names, class_names, remedy="rename")
        if augmentation and (unseen := sorted(set(class_names) - {clip.label for clip in clips})):
            warn(f"No training clip shows {first_few(unseen)}, so the model will not know them afterwards.")
        clips = [replace(clip, motion=clip.motion.renamed(self.skeleton, skeleton)) for clip in clips]
        return Windows(clips, class_names, skeleton, codec, augmentation)

    def train_dataloader(self) -> DataLoader[Any]:
        if not len(windows := self._windows(self.train_set, self.augmentation)):
            raise DataError(f"{self.path} has no usable training clips.")
        return loader_for_training(self.trainer, windows, len(windows), self.batch_size, self.num_workers)

    def val_dataloader(self) -> DataLoader[Any]:
        return DataLoader(self._windows(self.val_set), 64)

    def test_dataloader(self) -> DataLoader[Any]:
        return DataLoader(self._windows(self.test_set), 64)
