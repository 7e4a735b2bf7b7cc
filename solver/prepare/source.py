"""The model that the user gave: its files, and the float module that quantization starts from."""

import hashlib
import mmap
import sys
import tempfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from quantsat.ir.attributes import as_ints, int_attribute
from quantsat.ir.core import Module, Operation
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.nodes import NodeBuilder
from quantsat.ir.naming import name_values
from quantsat.solver.prepare.aliases import add_aliases
from quantsat.solver.prepare.layers import MATMUL, constant_shape
from quantsat.solver.prepare.simplify import prepare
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
        for op in list(module.walk()):
            _untie(op, module)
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


def release_pages(module: Module) -> None:
    """Give back the memory of weights that are mapped from files. They are read again if needed."""
    owners = (getattr(resource.data, "obj", None) for resource in module.resources.values())
    for mapping in {owner for owner in owners if isinstance(owner, mmap.mmap)}:
        if sys.platform != "win32":
            mapping.madvise(mmap.MADV_DONTNEED)


def _untie(op: Operation, module: Module) -> None:
    """Make a product with a transposed, shared weight a Gemm, which reads the weight as it is."""
    transpose = op.operands[1].producer if op.name == MATMUL else None
    if transpose is None or transpose.name != "onnx.Transpose":
        return
    weight = transpose.operands[0]
    shape = constant_shape(weight) or ()
    if len(shape) != 2 or transpose.read("perm", as_ints, [1, 0]) != [1, 0]:
        return
    nodes, input = NodeBuilder(module).before(op), op.operands[0]
    rows = nodes.add("Flatten", input, axis=int_attribute(-1))
    product = nodes.add("Gemm", rows, weight, transB=int_attribute(1))
    leading = nodes.add("Slice", nodes.add("Shape", input), np.array([0]), np.array([-1]))
    new_shape = nodes.add("Concat", leading, np.array(shape[:1]), axis=int_attribute(0))
    op.result.replace_uses(nodes.add("Reshape", product, new_shape))
    assert product.producer is not None
    product.producer.location = op.place
    add_aliases(product.producer, op.name, op.result.id)
    op.erase()
    if not transpose.result.users:
        transpose.erase()
    onnx.infer_types(module)
