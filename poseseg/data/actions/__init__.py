"""Labelled clips of one person's motion: their files, their making from video, and their DataModule."""

from poseseg.data.actions.augmentation import MotionAugmentation
from poseseg.data.actions.clips import Clip, Clips
from poseseg.data.actions.files import write_clips
from poseseg.data.actions.module import ActionDataModule, read_clips

__all__ = ["ActionDataModule", "Clip", "Clips", "MotionAugmentation", "read_clips", "write_clips"]
