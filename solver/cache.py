"""The analysis cache: what is computed once for each model, samples and target."""

import hashlib
import os
import shutil
import weakref
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from msgspec import msgpack

from quantsat.ir.drafts import drafted
from quantsat.ir.tensors import Array
from quantsat.solver.digests import code_digest
from quantsat.solver.locks import locked

T = TypeVar("T")

_IN_USE = "in-use.lock"


def digest_of(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return digest.hexdigest()


def make_private_folder(folder: Path) -> None:
    """An analysis holds a model's weights and what its samples gave."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)


def remove_unless_in_use(folder: Path) -> bool:
    """Remove the folder of a `Cache.for_content`, unless that object lives on in some process."""
    with suppress(OSError), locked(folder / _IN_USE, wait=False):
        shutil.rmtree(folder)
    return not folder.exists()


class Cache:
    """A folder of entries, each written whole. One that is missing or damaged is computed again.

    An entry is made of dataclasses, containers, numbers, strings and arrays.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        make_private_folder(folder)

    @classmethod
    def for_content(cls, root: Path, *content: object) -> Self:
        folder, held = root / "analysis" / digest_of(code_digest(), *content), ExitStack()
        while True:
            with suppress(FileNotFoundError):  # It was being cleaned up.
                cache = cls(folder)
                held.enter_context(locked(folder / _IN_USE, shared=True))
                os.utime(folder)  # The folders that were used longest ago are cleaned up first.
                weakref.finalize(cache, held.close)
                return cache

    def get(self, name: str, kind: type[T], compute: Callable[[], T]) -> T:
        if (entry := self.find(name, kind)) is None:
            self.put(name, entry := compute())
        return entry

    def find(self, name: str, kind: type[T]) -> T | None:
        try:
            stored = memoryview(self._path(name).read_bytes())
        except FileNotFoundError:
            return None
        checksum, content = stored[:4], stored[4:]
        if not content or checksum != _checksum(content):
            return None
        return msgpack.decode(content, type=kind, dec_hook=_decode_array)

    def put(self, name: str, entry: object) -> None:
        make_private_folder(self._folder)  # Its user may have removed it in the meantime.
        content = msgpack.encode(entry, enc_hook=_encode_array)
        with drafted(self._path(name), private=True) as draft, draft.open("wb") as file:
            file.writelines([_checksum(content), content])

    def _path(self, name: str) -> Path:
        return self._folder / f"{digest_of(name)[:24]}.entry"


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def _encode_array(array: Array) -> object:
    return array.dtype.str, array.shape, np.ascontiguousarray(array).data


def _decode_array(_: type, encoded: Any) -> Array:
    dtype, shape, data = encoded
    return np.frombuffer(data, dtype).reshape(shape)
