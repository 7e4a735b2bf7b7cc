"""A short way to add ONNX nodes to a module."""

from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from quantsat.ir.attributes import int_attribute
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats.onnx.building import constant
from quantsat.ir.formats.onnx.model import main_block
from quantsat.ir.formats.onnx.types import UNKNOWN, data_type
from quantsat.ir.tensors import Array, type_of

_LARGEST_SHARED_BYTES = 64

Operand = Value | Array


class NodeBuilder:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._shared: dict[tuple[object, ...], Value] = {}
        self._next: Operation

    def before(self, op: Operation) -> Self:
        """Put the nodes that follow before this op."""
        self._next = op
        return self

    def add(self, op_type: str, *operands: Operand, **attributes: str) -> Value:
        return self.add_with_results(op_type, 1, *operands, **attributes)[0]

    def add_with_results(
        self, op_type: str, count: int, *operands: Operand, **attributes: str
    ) -> list[Value]:
        values = [each if isinstance(each, Value) else self.constant(each) for each in operands]
        results = [Value(UNKNOWN) for _ in range(count)]
        self._next.insert_before(Operation(f"onnx.{op_type}", values, results, attributes))
        return results

    def cast(self, value: Operand, dtype: DTypeLike) -> Value:
        element = type_of(np.empty(0, dtype)).element
        return self.add("Cast", value, to=int_attribute(data_type(element)))

    def constant(self, array: Array) -> Value:
        """Small constants go to the top of the model, where all who need one can share it."""
        if array.nbytes > _LARGEST_SHARED_BYTES:
            return self.own_constant(array)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._shared:
            op = constant(self._module, array)
            self._shared[key] = main_block(self._module).prepend(op).result
        return self._shared[key]

    def own_constant(self, array: Array) -> Value:
        return self._next.insert_before(constant(self._module, array)).result
