"""The values of a model that are fixed before it runs, computed when first asked for."""

import math

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats.onnx import known_value, main_block
from quantsat.ir.formats.onnx.evaluation import evaluate
from quantsat.ir.formats.onnx.model import CONSTANT, NO_VALUE, domain_and_type
from quantsat.ir.tensors import Array
from quantsat.ir.types import TensorType

_MAX_ELEMENTS = 1 << 30


class FixedValues:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._order: dict[Operation, int] = {}
        for op in main_block(module).walk():
            is_pure = not op.regions and not domain_and_type(op)[0] and "Random" not in op.name
            if is_pure and op.results and all(value in self for value in op.operands):
                self._order[op] = len(self._order)

    def __contains__(self, value: Value) -> bool:
        return value.producer in self._order

    def array(self, value: Value | None) -> Array | None:
        """None if the value is not fixed, or cannot be computed here."""
        if value is None or value not in self:
            return None
        needed: set[Operation] = set()
        pending = [value]
        while pending:
            if (op := pending.pop().producer) and op not in needed:
                needed.add(op)
                pending += op.operands
        arrays: dict[Value, Array | None] = {}
        for op in sorted(needed, key=self._order.__getitem__):
            if op.name in (CONSTANT, NO_VALUE):
                arrays[op.result] = known_value(op.result, self._module)
                continue
            if any(map(_is_too_large, op.results)):
                return None
            results = evaluate(op, self._module, [arrays[operand] for operand in op.operands])
            if results is None:
                return None
            arrays.update(zip(op.results, results, strict=True))
        return arrays[value]


def _is_too_large(value: Value) -> bool:
    shape = value.type.static_shape if isinstance(value.type, TensorType) else None
    return math.prod(shape or ()) > _MAX_ELEMENTS
