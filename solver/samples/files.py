"""The arrays in .npz and .safetensors files, and in folders and zips of them, read as streams.

The formats' own loaders read or map a whole array, and so need memory for all samples at once.
"""

import io
import json
import lzma
import math
import re
import stat
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import ml_dtypes
import numpy as np
from numpy.lib import format as npy

from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.tensors import Array

# Samples may unpack to this many times their stored size, or to the allowance if that is more.
MAX_EXPANSION = 100
UNPACKED_ALLOWANCE_BYTES = 512 << 20
MAX_SAMPLES = 1_000_000

_MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit
_SUFFIXES = (".npz", ".safetensors")
_SAFETENSORS_DTYPES: dict[str, Any] = {
    "BOOL": np.bool_,
    "BF16": ml_dtypes.bfloat16,
    **{f"F{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"{kind}{bits}": f"<{kind.lower()}{bits // 8}" for kind in "IU" for bits in (8, 16, 32, 64)},
}
# What zipfile, its codecs, json and numpy raise on damaged, encrypted or exotic content.
_DAMAGE = (
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    lzma.LZMAError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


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
        with _reading(self.place):
            flat = np.frombuffer(self.read(math.prod(shape) * self.dtype.itemsize), self.dtype)
            return flat.reshape(shape, order="F" if self.column_major else "C")


@dataclass(frozen=True)
class SampleFile:
    """Arrays by name, each opened on demand. In a `stacked` file the sample index comes first."""

    name: str
    arrays: dict[str, Callable[[], StoredArray]]
    stacked: bool


def sample_files(path: Path) -> Iterator[SampleFile]:
    """The files that hold the samples, in order. Each is open until the next is taken."""
    if path.is_dir():
        files = files_in(path)
        budget = _Allowance(sum(file.stat().st_size for file in files.values()))
        yield from _members(path.name, list(files), lambda name: files[name].open("rb"), budget)
        return
    with _reading(path.name), path.open("rb") as stream:
        budget = _Allowance(path.stat().st_size)
        archive = _archive(path.name, stream, budget)
        if archive and not all(name.endswith(".npy") for name in archive.namelist()):
            names = [member.filename for member in archive.infolist() if not member.is_dir()]
            yield from _members(path.name, names, lambda n: io.BytesIO(archive.read(n)), budget)
        elif (arrays := _arrays(path.name, stream, archive)) is not None:
            yield SampleFile(path.name, arrays, stacked=True)
        else:
            raise _unknown_format(path.name)


def files_in(folder: Path) -> dict[str, Path]:
    """The files of a folder that are read as samples, by their names in it. Links are followed."""
    files = _walk(folder, visited=set(folder.resolve().parents))
    found = {file.relative_to(folder).as_posix(): file for file in files}
    return {name: file for name, file in found.items() if _is_sample(f"{folder.name}/{name}", file)}


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Enters no folder twice, so that links cannot lead it in circles."""
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    with _reading(str(folder)):
        entries = sorted(entry for entry in folder.iterdir() if not _is_hidden(entry.name))
    for entry in entries:
        with _reading(str(entry)):
            mode = entry.stat().st_mode
        if stat.S_ISDIR(mode):
            yield from _walk(entry, visited)
        elif stat.S_ISREG(mode):
            yield entry


def _is_hidden(name: str) -> bool:
    """What people, file managers and file systems leave in a folder for themselves."""
    return name.startswith((".", "__MACOSX", "lost+found"))


def _is_sample(place: str, file: Path) -> bool:
    if file.name.lower().endswith(_SUFFIXES):
        return True
    with _reading(place), file.open("rb") as stream:
        return bool(
            _arrays(place, stream, _archive(place, stream, _Allowance(file.stat().st_size)))
        )


class _Allowance:
    """How many more bytes may be unpacked, over all levels of nesting."""

    def __init__(self, stored_bytes: int) -> None:
        self._limit = max(UNPACKED_ALLOWANCE_BYTES, MAX_EXPANSION * stored_bytes)
        self._spent = 0

    def spend(self, size: int, place: str) -> None:
        self._spent += size
        if self._spent > self._limit:
            raise LimitError(
                f"the samples unpack to over {self._limit:,} bytes, more than {MAX_EXPANSION} "
                "times their size; store them uncompressed",
                place,
            )


@contextmanager
def _reading(place: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"cannot read the samples: {error.strerror}", place) from None
    except _DAMAGE as error:
        raise InputError(f"the file is truncated or damaged ({error})", place) from None


def _unknown_format(place: str) -> InputError:
    return InputError("expected an .npz or .safetensors file, keyed by input name", place)


def _members(
    container: str, names: list[str], open_member: Callable[[str], IO[bytes]], budget: _Allowance
) -> Iterator[SampleFile]:
    """One sample a file. Notes, listings and what file managers leave behind are passed over."""
    for name in sorted(names, key=_natural_order):
        if any(map(_is_hidden, PurePosixPath(name).parts)):
            continue
        place = f"{container}/{name}"
        with _reading(place), open_member(name) as stream:
            arrays = _arrays(place, stream, _archive(place, stream, budget))
            if arrays:
                yield SampleFile(place, arrays, stacked=False)
            elif name.lower().endswith(_SUFFIXES):
                raise _unknown_format(place)


def _natural_order(name: str) -> tuple[list[tuple[int, str]], str]:
    """Sorts 2.npz before 10.npz."""
    parts = [part.lstrip("0") for part in re.split(r"([0-9]+)", name)]
    return [(len(part) * (index % 2), part) for index, part in enumerate(parts)], name


def _archive(place: str, stream: IO[bytes], budget: _Allowance) -> zipfile.ZipFile | None:
    if stream.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
        return None
    archive = zipfile.ZipFile(stream)
    # zipfile never yields more of a member than its declared size.
    budget.spend(sum(member.file_size for member in archive.infolist()), place)
    return archive


def _arrays(
    place: str, stream: IO[bytes], archive: zipfile.ZipFile | None
) -> dict[str, Callable[[], StoredArray]] | None:
    """None if the content is in neither format."""
    if archive:
        members = (name for name in archive.namelist() if name.endswith(".npy"))
        return {name[:-4]: partial(_npz_array, place, archive, name) for name in members}
    stream.seek(0)
    start = stream.read(9)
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
    with _reading(place):
        stream = archive.open(name)
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, column_major, dtype = read_header(stream)
        if dtype.hasobject:
            raise InputError(
                f"'{name[:-4]}' holds pickled objects, which are never loaded; for samples of "
                "differing sizes, use a folder with one sample a file",
                place,
            )
        _check_size(shape, dtype, archive.getinfo(name).file_size - stream.tell())
        return StoredArray(place, shape, dtype, stream.read, column_major)


def _safetensors_array(place: str, stream: IO[bytes], base: int, entry: Any) -> StoredArray:
    with _reading(place):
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
