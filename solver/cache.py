"""The analysis cache: what is computed once for each model, samples and target."""

import hashlib
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from msgspec import msgpack

from quantsat.ir.drafts import drafted
from quantsat.ir.tensors import Array
from quantsat.solver.digests import code_digest

T = TypeVar("T")


def digest_of(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return digest.hexdigest()


class Cache:
    """A folder of entries, each written whole. One that is missing or damaged is computed again.

    An entry is made of dataclasses, containers, numbers, strings and arrays.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        os.utime(folder)  # The folders that were used longest ago are cleaned up first.

    @classmethod
    def for_content(cls, root: Path, *content: object) -> Self:
        return cls(root / "analysis" / digest_of(code_digest(), *content))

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
        self._folder.mkdir(parents=True, exist_ok=True)  # It may have been cleaned up while in use.
        content = msgpack.encode(entry, enc_hook=_encode_array)
        with drafted(self._path(name)) as draft, draft.open("wb") as file:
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
