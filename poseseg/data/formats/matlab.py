"""MATLAB files. SciPy's compiled reader believes the types and sizes that a file declares, so we check them first."""

import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import scipy.io

from poseseg import limits
from poseseg.errors import DataError

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CONTAINER_CLASSES, _SPARSE_CLASS, _LAST_NUMBER_CLASS = (1, 2, 3), 5, 15
_COMPLEX_FLAG = 0x800


def read_mat(file: Path) -> dict[str, Any]:
    limits.check_file_size(file, limits.MAX_MATLAB_BYTES)
    try:
        if scipy.io.matlab.matfile_version(file)[0] != 1:  # version 4 cannot hold labels, and 7.3 is HDF5
            raise DataError("its version is not 5, 6 or 7")
        _check_variables(memoryview(file.read_bytes()))
        return scipy.io.loadmat(file)
    except Exception as error:  # SciPy raises many kinds on a damaged file
        raise DataError(f"{file}: not a readable MATLAB file ({error}). Save it in version 7 or older.") from error


def _check_variables(content: memoryview) -> None:
    order, room = "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">", limits.MAX_MATLAB_BYTES
    for kind, data in _elements(content[_HEADER_BYTES:], order, padded=False):
        if kind == _COMPRESSED:
            unpacked = zlib.decompressobj().decompress(data, room + 1)
            if (room := room - len(unpacked)) < 0:
                raise DataError(f"it unpacks to over the limit of {limits.MAX_MATLAB_BYTES // 10**6} MB")
            kind, data = next(_elements(memoryview(unpacked), order))
        _check_element(kind, data, order, 0)


def _elements(data: memoryview, order: str, padded: bool = True) -> Iterator[tuple[int, memoryview]]:
    start = 0
    while start < len(data):
        kind, length = struct.unpack_from(f"{order}II", data, start)
        if kind >> 16:  # up to four bytes share the tag's eight
            yield kind & 0xFFFF, data[start + 4 : start + 8][: kind >> 16]
            start += 8
            continue
        if start + 8 + length > len(data):
            raise DataError("it is cut short")
        yield kind, data[start + 8 : start + 8 + length]
        start += 8 + length + padded * (-length % 8)


def _check_element(kind: int, data: memoryview, order: str, depth: int) -> None:
    if kind in _PLAIN_TYPES or (kind == _MATRIX and not data):
        return
    if kind != _MATRIX:
        raise DataError(f"it has data of the unknown type {kind}")
    if depth > limits.MAX_NESTING:
        raise limits.too_deep()
    parts = list(_elements(data, order))
    (flags,), (_, dimensions) = struct.unpack_from(f"{order}I", parts[0][1]), parts[1]
    if (array_class := flags & 0xFF) <= _LAST_NUMBER_CLASS:
        shape = struct.unpack(f"{order}{len(dimensions) // 4}I", dimensions)
        if array_class != _SPARSE_CLASS and math.prod(shape) > len(data):
            raise DataError(f"an array declares the size {shape}, but has {len(data)} bytes")
        # Flags, size and name come first. SciPy would take whatever follows them for numbers.
        expected = 3 + (3 if array_class == _SPARSE_CLASS else 1) + bool(flags & _COMPLEX_FLAG)
        if array_class not in _CONTAINER_CLASSES and sum(kind in _PLAIN_TYPES for kind, _ in parts) != expected:
            raise DataError("an array lacks its numbers")
    for part in parts:
        _check_element(*part, order, depth + 1)
