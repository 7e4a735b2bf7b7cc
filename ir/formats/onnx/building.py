"""Small helpers for code that reads or makes ONNX ops."""

from typing import Any

from numpy.typing import NDArray

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats.onnx.model import CONSTANT
from quantsat.ir.formats.onnx.types import NONE
from quantsat.ir.tensors import constant_value, dense_attribute, resource_attribute, type_of

_MAX_ELEMENTS_IN_TEXT = 32


def tensor_attribute(module: Module, array: NDArray[Any], name: str) -> str:
    if array.size <= _MAX_ELEMENTS_IN_TEXT:
        return dense_attribute(array)
    return resource_attribute(module, array, name or "constant")


def constant(module: Module, array: NDArray[Any], name: str = "") -> Operation:
    """A detached `onnx.Constant`, whose result has `name` as its id."""
    attributes = {"value": tensor_attribute(module, array, name)}
    return Operation(CONSTANT, (), [Value(type_of(array), name)], attributes)


def known_value(value: Value | None, module: Module) -> NDArray[Any] | None:
    """The array behind a value, if it is a constant."""
    return constant_value(value.producer, module) if value and value.producer else None


def operand(op: Operation, index: int) -> Value | None:
    """An optional operand, or None if it is omitted."""
    present = index < len(op.operands) and op.operands[index].type != NONE
    return op.operands[index] if present else None
