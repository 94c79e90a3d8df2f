"""The files of torch.save, whose damage torch.load either overlooks or reports in many ways."""

import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from poseseg.errors import WeightsError
from poseseg.limits import check_unpacked_size


@contextmanager
def opening_torch_file(path: Path) -> Iterator[list[str] | None]:
    """Verify the checksums, and make a WeightsError of whatever the block raises.

    Yields the names in the archive, or None for the format before PyTorch 1.6.
    """
    with path.open("rb") as file:
        is_zip = file.read(4) == b"PK\x03\x04"
    try:
        yield _verified_names(path) if is_zip else None
    except WeightsError:
        raise
    except pickle.UnpicklingError as error:
        raise WeightsError(
            f"{path} was refused: it is not plain tensors and values, and opening more could run code. "
            "For an mmpose checkpoint, use HRNetPose.import_checkpoint."
        ) from error
    except Exception as error:  # a damaged pickle can raise anything
        raise WeightsError(f"{path} is damaged or is no checkpoint ({error}). Copy or download it again.") from error


def _verified_names(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        check_unpacked_size(archive)
        # torch.save can be told to write no checksums.
        if any(member.CRC for member in archive.infolist()) and (damaged := archive.testzip()):
            raise zipfile.BadZipFile(f"{damaged} fails its checksum")
        return archive.namelist()
