"""The model that the user gave: its files, and the float module that quantization starts from."""

import hashlib
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from quantsat.ir.core import Module
from quantsat.ir.formats import onnx
from quantsat.ir.naming import name_values
from quantsat.solver.backends.onnxruntime.prepare.simplify import prepare
from quantsat.solver.backends.onnxruntime.prepare.tied import untie_products
from quantsat.solver.targets import Target

_LEAST_OPSET = 14
_OPSET_FOR_4_AND_16_BITS = 21


@contextmanager
def snapshot(path: Path, external_data: Mapping[str, Path] | None) -> Iterator["Source"]:
    """The model as it is now. A build may replace its files while they are read many times over."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy = Path(folder, path.name)
        yield Source(copy, onnx.copy_model(path, external_data, copy))


def model_digest(path: Path) -> str:
    digest = hashlib.sha256()
    for each in onnx.model_files(path):
        with each.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


class Source:
    """A model in files that nothing else writes to. Checks against it cover the preparation."""

    def __init__(self, path: Path, original_bytes: int) -> None:
        self.path, self.bytes = path, original_bytes
        self.interface = onnx.read_interface(path)

    def prepared(self, target: Target, *, keeps_weights: bool = False) -> Module:
        needs_new_types = any(
            format.encoding == "integer"
            and (format.bits == 16 or (format.bits == 4 and not target.folds_constants))
            for format in target.formats.values()
        )
        opset = _OPSET_FOR_4_AND_16_BITS if needs_new_types else _LEAST_OPSET
        module = onnx.read(self.path, min_opset=opset, interface=self.interface)
        prepare(module, keeps_weights=keeps_weights)
        untie_products(module)
        name_values(module)
        return module
