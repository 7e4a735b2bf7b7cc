"""The files, such as labels, that a model with metadata carries in a ZIP archive at its end."""

import zipfile
import zlib
from collections.abc import Mapping
from typing import BinaryIO

import numpy as np

from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.tensors import Array

_MOST_BYTES = 1 << 28
_DAMAGE = (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError, EOFError, OSError)


def packed_files(model: BinaryIO) -> dict[str, Array]:
    try:
        archive = zipfile.ZipFile(model)
    except _DAMAGE:
        return {}  # There is none, although weights may look like the end of one.
    if sum(each.file_size for each in archive.infolist()) > _MOST_BYTES:
        raise LimitError(f"the files that a model carries may have {_MOST_BYTES:,} bytes at most")
    try:
        return {name: np.frombuffer(archive.read(name), np.uint8) for name in archive.namelist()}
    except _DAMAGE:
        raise InputError("the files that it carries cannot be read") from None


def append_files(model: BinaryIO, files: Mapping[str, Array]) -> None:
    """Uncompressed, as readers of metadata map them."""
    with zipfile.ZipFile(model, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data.tobytes())
