"""Reading a pickle of containers and arrays without running anything that it names."""

import math
import mmap
import pickle
import pickletools
from pathlib import Path
from typing import Any

import numpy as np

from poseseg.errors import DataError
from poseseg.limits import MAX_UNPACKED_BYTES, nested_values


class _Dtype:
    """NumPy's own would take flags from the file, and so read its bytes as pointers to objects."""

    def __init__(self, code: str, *options: Any) -> None:
        self.plain = np.dtype(code)
        if self.plain.kind not in "biufU":
            raise pickle.UnpicklingError(f"it holds an array of {self.plain}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.plain = self.plain.newbyteorder(state[1])


class _Array:
    """Stands in for an array until its bytes follow. `np.asarray` gives the array."""

    def __init__(self, *placeholders: Any) -> None:
        self.plain = np.zeros(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, fortran, data = state[-4:]
        self.plain = _from_buffer(data, dtype, shape, "F" if fortran else "C")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.plain, dtype)

    def __iter__(self) -> Any:
        return iter(self.plain)

    def __int__(self) -> int:
        return int(self.plain.item())


def _from_buffer(data: bytes | str, dtype: _Dtype, shape: tuple[int, ...], order: Any, axes: Any = None) -> np.ndarray:
    flat = np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, dtype.plain, math.prod(shape))
    return flat.reshape(shape, order=order) if axes is None else flat.reshape(shape).transpose(axes)


_STAND_INS = {
    ("numpy", "dtype"): _Dtype,
    ("numpy", "ndarray"): _Array,
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy.core.multiarray", "scalar"): lambda dtype, data: _from_buffer(data, dtype, (), "C").item(),
    ("numpy.core.numeric", "_frombuffer"): _from_buffer,
    ("_codecs", "encode"): lambda text, encoding: text.encode("latin1"),
    ("__builtin__", "bytes"): lambda: b"",
    ("collections", "OrderedDict"): dict,
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (stand_in := _STAND_INS.get((module.replace("numpy._core", "numpy.core"), name))) is None:
            raise pickle.UnpicklingError(f"it names {module}.{name}, and opening that could run code")
        # A new function each time: a pickle can set attributes on whatever it is handed.
        return lambda *arguments: stand_in(*arguments)  # type: ignore[operator]


def load_plain(file: Path) -> Any:
    with file.open("rb") as stream:
        try:
            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as view:  # it reads no more than is there
                _check_declared_sizes(view)
            content = _PlainUnpickler(stream, encoding="latin1").load()
            _check_references(content, stream.tell())
        except Exception as error:  # a damaged pickle raises many kinds
            raise DataError(
                f"{file} was refused ({error}). It may hold only lists, dicts and number arrays."
            ) from error
    return content


def _check_declared_sizes(view: Any) -> None:
    """The unpickler allocates whatever length or memo slot it is told of. genops fails where the bytes are missing."""
    for count, (operation, argument, _) in enumerate(pickletools.genops(view)):
        if operation.name.endswith("PUT") and int(argument or 0) > count:
            raise pickle.UnpicklingError("it refers to more objects than it has")
        if operation.name == "FRAME" and int(argument or 0) > len(view):
            raise pickle.UnpicklingError("it is cut short")


def _check_references(content: Any, file_bytes: int) -> None:
    values = nested_values(content, most=10**6 + file_bytes)
    arrays = (np.asarray(value) for value in values if isinstance(value, _Array | np.ndarray))
    # A row counts even if it is empty.
    if sum(math.prod(side or 1 for side in a.shape) * a.itemsize for a in arrays) > MAX_UNPACKED_BYTES + file_bytes:
        raise pickle.UnpicklingError(f"its arrays are over the limit of {MAX_UNPACKED_BYTES // 10**9} GB")
