"""The arrays in .npz, .npy and .safetensors files, read as streams.

The formats' own loaders read or map a whole array, and so need memory for all samples at once.
"""

import io
import json
import math
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import ml_dtypes
import numpy as np
from numpy.lib import format as npy

from quantsat.ir.errors import InputError
from quantsat.ir.tensors import Array
from quantsat.solver.samples.unpacking import Allowance, as_archive, reading

UNNAMED = ""
"""What the one array of an .npy file is called."""

_MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit
_SAFETENSORS_DTYPES: dict[str, Any] = {
    "BOOL": np.bool_,
    "BF16": ml_dtypes.bfloat16,
    **{f"F{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"{kind}{bits}": f"<{kind.lower()}{bits // 8}" for kind in "IU" for bits in (8, 16, 32, 64)},
}


@dataclass(frozen=True)
class StoredArray:
    place: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[int], bytes]  # the next so many bytes of its data
    column_major: bool = False

    def whole(self) -> Array:
        return self._next(self.shape)

    def rows(self) -> Iterator[Array]:
        if self.column_major:
            return map(np.asarray, self.whole())
        return (self._next(self.shape[1:]) for _ in range(self.shape[0]))

    def _next(self, shape: tuple[int, ...]) -> Array:
        with reading(self.place):
            flat = np.frombuffer(self.read(math.prod(shape) * self.dtype.itemsize), self.dtype)
            return flat.reshape(shape, order="F" if self.column_major else "C")


Arrays = dict[str, Callable[[], StoredArray]]
"""By name, each opened on demand."""


def arrays_in(place: str, stream: IO[bytes], allowance: Allowance) -> Arrays | None:
    """None if the content is in none of the formats."""
    if archive := as_archive(place, stream, allowance):
        members = (name for name in archive.namelist() if name.endswith(".npy"))
        return {name[:-4]: partial(_npz_array, place, archive, name) for name in members}
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    if (start := stream.read(9)).startswith(npy.MAGIC_PREFIX):
        stream.seek(0)
        return {UNNAMED: partial(_npy_array, place, "it", stream, size)}
    length = int.from_bytes(start[:8], "little")
    if start[8:] != b"{" or not 2 <= length <= _MAX_HEADER_BYTES:
        return None
    header = json.loads(b"{" + stream.read(length - 1))
    return {
        name: partial(_safetensors_array, place, stream, 8 + length, entry)
        for name, entry in header.items()
        if name != "__metadata__"
    }


def _npz_array(place: str, archive: zipfile.ZipFile, name: str) -> StoredArray:
    with reading(place):
        return _npy_array(
            place, f"'{name[:-4]}'", archive.open(name), archive.getinfo(name).file_size
        )


def _npy_array(place: str, title: str, stream: IO[bytes], size: int) -> StoredArray:
    with reading(place):
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, column_major, dtype = read_header(stream)
        if dtype.hasobject:
            raise InputError(
                f"{title} holds pickled objects, which are never loaded; for samples of "
                "differing sizes, use a folder with one sample a file",
                place,
            )
        _check_size(shape, dtype, size - stream.tell())
        return StoredArray(place, shape, dtype, stream.read, column_major)


def _safetensors_array(place: str, stream: IO[bytes], base: int, entry: Any) -> StoredArray:
    with reading(place):
        if entry["dtype"] not in _SAFETENSORS_DTYPES:
            raise InputError(f"samples cannot have the type {entry['dtype']}", place)
        shape, dtype = tuple(entry["shape"]), np.dtype(_SAFETENSORS_DTYPES[entry["dtype"]])
        position, end = (base + offset for offset in entry["data_offsets"])
        if not base <= position <= end <= stream.seek(0, io.SEEK_END):
            raise ValueError("an array lies past the end")
        _check_size(shape, dtype, end - position)

    def read(size: int) -> bytes:
        nonlocal position
        stream.seek(position)
        position += size
        return stream.read(size)

    return StoredArray(place, shape, dtype, read)


def _check_size(shape: tuple[int, ...], dtype: np.dtype[Any], size: int) -> None:
    valid = all(isinstance(dim, int) and dim >= 0 for dim in shape)
    if not valid or math.prod(shape) * dtype.itemsize != size:
        raise ValueError(f"an array of shape {list(shape)} has {size:,} bytes")
