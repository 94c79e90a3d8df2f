"""From labelled videos to clips, through a pose model. Each video's tracks are worked out once, and cached."""

import hashlib
import os
import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchvision.ops import box_iou

from poseseg import __version__
from poseseg.codecs.motion import Motion
from poseseg.data.actions.clips import Clip, Clips
from poseseg.data.actions.files import read_npz, write_clips
from poseseg.data.formats import voc
from poseseg.data.formats.common import split_in
from poseseg.errors import DataError, first_few, warn
from poseseg.files import cache_folder, read_json, sha256, tidy_name, write_json
from poseseg.media import files_under
from poseseg.media.video import VIDEO_SUFFIXES, frame_times, read_frames
from poseseg.ops import enclosing_boxes
from poseseg.tracking.follower import Follower, require_pose_model
from poseseg.zoo import load

_POSES_PER_SECOND = 10
_AROUND_A_LABEL = 1.25  # seconds each way
_FRAME_NAME = re.compile(r"(.*?)[ _.-]*(?:frame)?[ _.-]*(\d+)")


class TrackFinder:
    def __init__(self, pose_model: Any) -> None:
        self.model = load(pose_model) if isinstance(pose_model, str | os.PathLike) else pose_model
        require_pose_model(self.model)
        digest = hashlib.sha256(f"{__version__} {self.model.hparams}".encode())
        for tensor in self.model.network.state_dict().values():
            digest.update(tensor.float().numpy(force=True).tobytes())
        self.folder = cache_folder("tracks") / digest.hexdigest()[:16]
        self._checksum = cache(sha256)

    def frame_times(self, video: Path) -> list[float]:
        if not (cached := self.folder / f"{self._checksum(video)}.times.json").exists():
            write_json(cached, frame_times(video))
        return read_json(cached)

    def tracks(self, video: Path) -> list[Motion]:
        cached, skeleton = self.folder / f"{self._checksum(video)}.npz", self.model.skeleton
        if not cached.exists():
            follower, rows = Follower(self.model, smooth=False), defaultdict(list)
            for frame in read_frames(video, 1 / _POSES_PER_SECOND):
                people = follower.step(frame.image, frame.time)
                for identity, joints, scores in zip(people.identities(), *people.pose(), strict=True):
                    rows[identity].append((frame.time, joints.numpy(), scores.numpy()))
            clips = [Clip("", "track", Motion.of_frames(track)) for track in rows.values()]
            write_clips(Clips(clips, ["track"], skeleton), cached)
        return [clip.motion for clip in read_npz(cached, skeleton, 1).clips]


def read_videos(root: Path, pose_model: Any) -> Clips:
    """Videos with LabelImg frames if there are any, and otherwise clips in one folder per class."""
    files = files_under(root)
    videos = [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES]
    if not videos:
        raise DataError(f"{root} holds no videos, and no one .npz or .pkl skeleton file. Give the file to use.")
    pages = [file for file in files if file.suffix.lower() == ".xml" and voc.recognises(file)]
    finder = TrackFinder(pose_model)
    clips = _around_frames(root, videos, pages, finder) if pages else _by_folder(root, videos, finder)
    return Clips(clips, sorted({clip.label for clip in clips}), finder.model.skeleton)


def _split(video: Path, root: Path) -> Any:
    return next(filter(None, (split_in(part, whole=True) for part in video.parent.relative_to(root).parts)), None)


def _by_folder(root: Path, videos: list[Path], finder: TrackFinder) -> list[Clip]:
    folders = {v: [part for part in v.parent.relative_to(root).parts if not split_in(part, whole=True)] for v in videos}
    if loose := [video.name for video in videos if not folders[video]]:
        raise DataError(f"{root}: {first_few(loose)} lie in no class's folder. Move each to one, such as falling/.")
    clips, empty = [], []
    for video in videos:
        if tracks := finder.tracks(video):
            # The clip is about whoever is largest for longest.
            motion = max(tracks, key=lambda track: np.ptp(_boxes(track).reshape(-1, 2, 2), axis=1).max(1).sum())
            name = "/".join([*folders[video][1:], video.stem])
            clips.append(Clip(name, tidy_name(folders[video][0]), motion, None, _split(video, root)))
        else:
            empty.append(video.name)
    if empty:
        warn(f"{root}: left out {len(empty)} videos in which nobody was found: {first_few(empty)}.")
    return clips


def _boxes(track: Motion) -> np.ndarray:
    return enclosing_boxes(track.keypoints, track.known(), margin=0.1)


def _around_frames(root: Path, videos: list[Path], pages: list[Path], finder: TrackFinder) -> list[Clip]:
    by_stem, frames = defaultdict(list), defaultdict(list)
    for video in videos:
        by_stem[tidy_name(video.stem)].append(video)
    for page in pages:
        match = _FRAME_NAME.fullmatch(tidy_name(page.stem))
        owners = by_stem.get(match[1]) or by_stem.get(tidy_name(page.parent.name), []) if match else []
        if match is None or len(owners) != 1:
            raise DataError(f"{page} must name one video and a frame of it, from 0: VIDEO_120.xml or VIDEO/120.xml.")
        frames[owners[0]].append((page, int(match[2])))
    clips, unmatched = [], []
    for video, labelled in frames.items():
        tracks, times = finder.tracks(video), finder.frame_times(video)
        for page, number in labelled:
            if number >= len(times):
                raise DataError(
                    f"{page} labels frame {number}, but {video.name} has {len(times)}. Frames count from 0."
                )
            for i, (label, box) in enumerate(voc.named_boxes(page)):
                if (motion := _track_at(tracks, times[number], box)) is None:
                    unmatched.append(page.name)
                else:
                    clips.append(Clip(f"{video.stem}_{number}_{i}", label, motion, video.stem, _split(video, root)))
    if unmatched:
        warn(f"{root}: left out {len(unmatched)} boxes in which nobody was found: {first_few(unmatched)}.")
    return clips


def _track_at(tracks: list[Motion], time: float, box: np.ndarray) -> Motion | None:
    """The part round a moment of the track that then overlaps a box most."""
    best, least = None, 0.2
    for track in (track for track in tracks if track.times[0] - 0.3 <= time <= track.times[-1] + 0.3):
        track = track.select(slice(*np.searchsorted(track.times, [time - _AROUND_A_LABEL, time + _AROUND_A_LABEL])))
        if len(track.times) and (gaps := np.abs(track.times - time)).min() <= 0.3:
            overlap = float(box_iou(*(torch.tensor(b[None]).float() for b in (_boxes(track)[gaps.argmin()], box))))
            best, least = (track, overlap) if overlap > least else (best, least)
    return best
