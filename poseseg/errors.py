"""The errors and the warning that poseseg raises on purpose."""

import warnings
from collections.abc import Sequence


class DataError(ValueError):
    """An image or a label file holds something that cannot be used."""


class WeightsError(ValueError):
    """A weights folder or checkpoint is missing, damaged, unsafe or does not fit the model."""


class ExportError(ValueError):
    """A network cannot be exported, or a runtime does not answer as PyTorch does."""


class TrainingError(RuntimeError):
    """Training cannot learn anything, or has diverged."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


class PosesegWarning(UserWarning):
    """Something was skipped, repaired or switched off."""


def warn(message: str) -> None:
    warnings.warn(message, PosesegWarning, stacklevel=3)


def first_few(items: Sequence[object], limit: int = 5) -> str:
    """List the start of a long sequence, for a message.

    >>> first_few(range(7), limit=2)
    '0, 1 and 5 more'
    """
    shown = ", ".join(str(item) for item in items[:limit])
    return f"{shown} and {len(items) - limit} more" if len(items) > limit else shown
