"""Making ONNX's constants."""

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats.onnx.model import CONSTANT
from quantsat.ir.tensors import Array, tensor_attribute, type_of


def constant(module: Module, array: Array, name: str = "") -> Operation:
    """A detached `onnx.Constant`, whose result has `name` as its id."""
    attributes = {"value": tensor_attribute(module, array, name)}
    return Operation(CONSTANT, (), [Value(type_of(array), name)], attributes)
