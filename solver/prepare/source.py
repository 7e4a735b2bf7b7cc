"""The model that the user gave: its files, and the float module that quantization starts from."""

import hashlib
import tempfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from quantsat.ir.core import Module
from quantsat.ir.formats import onnx
from quantsat.ir.naming import name_values
from quantsat.solver.prepare.simplify import prepare
from quantsat.solver.prepare.tied import untie_products
from quantsat.solver.runtime import Purpose, Session
from quantsat.solver.targets import Target

_OPSET_FOR_UNPACKING = 14
_OPSET_FOR_4_AND_16_BITS = 21


class Source:
    def __init__(self, path: Path, external_data: Mapping[str, Path] | None) -> None:
        self._path, self._external_data = path, external_data
        self._files = onnx.model_files(path, external_data)
        self.bytes = sum(file.stat().st_size for file in self._files)

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for path in self._files:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def prepared(self, target: Target) -> Module:
        needs_new_types = any(
            format.encoding == "integer"
            and (format.bits == 16 or (format.bits == 4 and not target.folds_constants))
            for format in target.formats.values()
        )
        opset = _OPSET_FOR_4_AND_16_BITS if needs_new_types else _OPSET_FOR_UNPACKING
        module = onnx.read(self._path, external_data=self._external_data, min_opset=opset)
        prepare(module)
        untie_products(module)
        name_values(module)
        return module

    def session(self, purpose: Purpose = Purpose.RESULTS) -> Session:
        """The model as it came, so that checks against it also cover the preparation."""
        if len(self._files) == 1 or self._external_data is None:
            return Session(self._path, purpose)
        # ONNX Runtime would look for data files by the names in the model, not where they are.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            path = Path(folder, "model.onnx")
            onnx.write(onnx.read(self._path, external_data=self._external_data), path)
            return Session(path, purpose)
