"""The analysis cache: what is computed once for each model, samples and target."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from msgspec import DecodeError, msgpack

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
            return msgpack.decode(self._path(name).read_bytes(), type=kind, dec_hook=_decode_array)
        except (FileNotFoundError, DecodeError):
            return None

    def put(self, name: str, entry: object) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)  # It may have been cleaned up while in use.
        with drafted(self._path(name)) as draft:
            draft.write_bytes(msgpack.encode(entry, enc_hook=_encode_array))

    def _path(self, name: str) -> Path:
        return self._folder / f"{digest_of(name)[:24]}.msgpack"


def _encode_array(array: Array) -> object:
    return array.dtype.str, array.shape, np.ascontiguousarray(array).data


def _decode_array(_: type, encoded: Any) -> Array:
    dtype, shape, data = encoded
    return np.frombuffer(data, dtype).reshape(shape)
