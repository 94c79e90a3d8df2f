"""Lightning checkpoints that are written whole, and whose damage is noticed."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins import TorchCheckpointIO

from poseseg.files import PathLike, replacing
from poseseg.zoo.archives import opening_torch_file


class WholeCheckpoints(TorchCheckpointIO):
    """Lightning writes a checkpoint to the temporary folder, and moves it. To another disk that is a copy in place,
    so a run that is killed meanwhile leaves half a file under the checkpoint's name.
    """

    def save_checkpoint(self, checkpoint: dict[str, Any], path: PathLike, storage_options: Any = None) -> None:
        if _is_address(path) or storage_options is not None:
            return super().save_checkpoint(checkpoint, os.fspath(path), storage_options)
        # What a killed run leaves must not pass for a *.ckpt.
        with replacing(Path(path).expanduser(), suffix=".partial") as temporary, temporary.open("wb") as stream:
            torch.save(checkpoint, stream)
            stream.flush()
            os.fsync(stream.fileno())  # the checkpoint before this one is deleted next

    def load_checkpoint(self, path: PathLike, *arguments: Any, **options: Any) -> dict[str, Any]:
        with nullcontext() if _is_address(path) else opening_torch_file(Path(path).expanduser()):
            return super().load_checkpoint(os.fspath(path), *arguments, **options)


def _is_address(path: PathLike) -> bool:
    return "://" in str(path)
