"""The analysis cache: arrays that are computed once for each model, samples and target."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from quantsat.ir.drafts import drafted
from quantsat.ir.tensors import Array
from quantsat.solver.digests import code_digest

Arrays = dict[str, Array]


def digest_of(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return digest.hexdigest()


class Store:
    """A folder of entries, each written whole. One that is missing or damaged is computed again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        os.utime(folder)

    @classmethod
    def for_content(cls, cache: Path, *content: object) -> Self:
        return cls(cache / "analysis" / digest_of(code_digest(), *content))

    def get(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        if (arrays := self.find(name)) is None:
            self.put(name, arrays := compute())
        return arrays

    def find(self, name: str) -> Arrays | None:
        with suppress(FileNotFoundError, SafetensorError):
            return load_file(self._path(name))
        return None

    def put(self, name: str, arrays: Arrays) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        contiguous = {key: np.require(array, None, "C") for key, array in arrays.items()}
        try:
            with drafted(self._path(name)) as draft:
                save_file(contiguous, draft)
        except SafetensorError as error:
            raise OSError(f"cannot write to the cache in {self._folder}: {error}") from None

    def _path(self, name: str) -> Path:
        return self._folder / f"{digest_of(name)[:24]}.safetensors"
