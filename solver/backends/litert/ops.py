"""Adding ops to a `.tflite` model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from quantsat.ir.attributes import float_attribute, int_attribute, string_attribute
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.dialects import tfl
from quantsat.ir.tensors import Array, tensor_attribute, type_of
from quantsat.ir.types import I1, I32, TensorType, Type, element_type, with_element

_INT32 = 2  # Among the schema's types.
_OPTIONS = {
    "add": "AddOptions",
    "batch_matmul": "BatchMatMulOptions",
    "concatenation": "ConcatenationOptions",
    "conv_2d": "Conv2DOptions",
    "depthwise_conv_2d": "DepthwiseConv2DOptions",
    "fully_connected": "FullyConnectedOptions",
    "gather": "GatherOptions",
    "gelu": "GeluOptions",
    "max_pool_2d": "Pool2DOptions",
    "mean": "ReducerOptions",
    "mul": "MulOptions",
    "shape": "ShapeOptions",
    "softmax": "SoftmaxOptions",
    "sub": "SubOptions",
}


@dataclass(frozen=True)
class Ops:
    """Puts each new op just before `position`."""

    module: Module
    position: Operation

    def add(self, name: str, operands: Sequence[Value], type: Type, **options: object) -> Value:
        attributes = {key: _spelled(value) for key, value in options.items()}
        if name in _OPTIONS:
            attributes[tfl.OPTIONS] = string_attribute(_OPTIONS[name])
        op = Operation(f"tfl.{name}", operands, [Value(type)], attributes)
        return self.position.insert_before(op).result

    def constant(self, array: Array, element: Type | None = None) -> Value:
        type = TensorType(array.shape, element) if element else type_of(array)
        attributes = {"value": tensor_attribute(self.module, array, "constant")}
        return self.position.insert_before(
            Operation(tfl.CONSTANT, (), [Value(type)], attributes)
        ).result

    def floats(self, numbers: object) -> Value:
        return self.constant(np.asarray(numbers, np.float32))

    def integers(self, numbers: object) -> Value:
        return self.constant(np.asarray(numbers, np.int32))

    def converted(self, name: str, value: Value, element: Type) -> Value:
        """By `quantize`, `dequantize` or `cast`."""
        return self.add(name, [value], with_element(value.type, element))

    def reshaped(self, value: Value, shape: tuple[int | None, ...]) -> Value:
        """One size may be left open, and else the first is, as a caller may resize the input."""
        if shape == shape_of(value):
            return value
        loose = shape if None in shape else (None, *shape[1:])
        sizes = self.integers([-1 if size is None else size for size in loose])
        return self.add("reshape", [value, sizes], TensorType(shape, element_type(value.type)))

    def sizes_of(self, value: Value) -> Value:
        type = TensorType((len(shape_of(value)),), I32)
        return self.add("shape", [value], type, out_type=_INT32)


Pattern = Callable[[Operation, Ops], None]
"""Rewrites an op if it can, with new ops going just before it."""


def shape_of(value: Value) -> tuple[int | None, ...]:
    return value.type.shape or () if isinstance(value.type, TensorType) else ()


def replace(op: Operation, value: Value) -> None:
    """The op that computes `value` takes the place, and the name, of `op`."""
    assert value.producer is not None
    value.producer.location = op.location
    op.result.replace_uses(value)
    op.erase()


def remove_unused_constants(module: Module) -> None:
    for op in list(module.walk()):
        if op.name in (tfl.CONSTANT, tfl.NO_VALUE) and not op.result.users:
            op.erase()


def _spelled(value: object) -> str:
    match value:
        case bool():
            return int_attribute(value, I1)
        case int():
            return int_attribute(value)
        case float():
            return float_attribute(value)
    return string_attribute(str(value))
