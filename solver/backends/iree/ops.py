"""A short way to add StableHLO ops, on tensors of static shape."""

from collections.abc import Sequence

import numpy as np

from quantsat.ir.attributes import int_attribute, ints_attribute
from quantsat.ir.core import Block, Module, Operation, Region, Value
from quantsat.ir.tensors import Array, numpy_dtype, tensor_attribute, type_of
from quantsat.ir.types import TensorType, Type, element_type, with_element
from quantsat.solver.read.values import declared_shape


def is_static(*values: Value) -> bool:
    return all(isinstance(v.type, TensorType) and v.type.static_shape is not None for v in values)


class Ops:
    """The ops go before one op, and take its location."""

    def __init__(self, module: Module, position: Operation) -> None:
        self._module, self._position = module, position

    def add(self, name: str, operands: Sequence[Value], type: Type, **properties: str) -> Value:
        op = Operation(f"stablehlo.{name}", operands, [Value(type)], properties=properties)
        op.location = self._position.location
        return self._position.insert_before(op).result

    def like(self, op: Operation, operands: Sequence[Value], type: Type, **changed: str) -> Value:
        """The same op on other operands."""
        result = self.add(op.name.partition(".")[2], operands, type)
        assert result.producer is not None
        result.producer.attributes, result.producer.properties = (
            {**op.attributes},
            {**op.properties},
        )
        for name, text in changed.items():
            result.producer.set_attribute(name, text)
        return result

    def constant(self, array: Array) -> Value:
        text = tensor_attribute(self._module, array, "")
        return self.add("constant", [], type_of(array), value=text)

    def convert(self, value: Value, element: Type) -> Value:
        type = with_element(value.type, element)
        return value if type == value.type else self.add("convert", [value], type)

    def broadcast(self, value: Value | Array | float, like: Value, *axes: int) -> Value:
        """To another value's shape. Each axis of the first becomes one of `axes`."""
        if not isinstance(value, Value):
            value = self.constant(np.asarray(value, numpy_dtype(element_type(like.type))))
        type = with_element(like.type, element_type(value.type))
        dimensions = ints_attribute(axis % len(declared_shape(like)) for axis in axes)
        return self.add("broadcast_in_dim", [value], type, broadcast_dimensions=dimensions)

    def binary(self, name: str, left: Value, right: Value | Array | float, *axes: int) -> Value:
        """`right` is broadcast along `axes`, unless it has the shape of `left`."""
        if not isinstance(right, Value) or right.type != left.type:
            right = self.broadcast(right, left, *axes)
        return self.add(name, [left, right], left.type)

    def apart(self, value: Value) -> Value:
        """The same value, which the compiler neither folds nor fuses with what follows."""
        return self.add("optimization_barrier", [value], value.type)

    def rounded(self, value: Value) -> Value:
        return self.add("round_nearest_even", [value], value.type)

    def clamped(self, value: Value, low: float, high: float) -> Value:
        return self.binary("minimum", self.binary("maximum", value, low), high)

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        type = _shaped(value, shape)
        return value if type == value.type else self.add("reshape", [value], type)

    def transpose(self, value: Value, order: Sequence[int]) -> Value:
        if list(order) == sorted(order):
            return value
        type = _shaped(value, [declared_shape(value)[axis] for axis in order])
        return self.add("transpose", [value], type, permutation=ints_attribute(order))

    def slice(self, value: Value, ranges: Sequence[range]) -> Value:
        if (shape := tuple(map(len, ranges))) == declared_shape(value):
            return value
        return self.add(
            "slice",
            [value],
            _shaped(value, shape),
            start_indices=ints_attribute(each.start for each in ranges),
            limit_indices=ints_attribute(each.stop for each in ranges),
            strides=ints_attribute(each.step for each in ranges),
        )

    def pad(self, value: Value, pads: Sequence[tuple[int, int]]) -> Value:
        """With zeros."""
        if not np.any(pads):
            return value
        shape = [size + sum(each) for size, each in zip(declared_shape(value), pads, strict=True)]
        zero = self.constant(np.zeros((), numpy_dtype(element_type(value.type))))
        low, high = map(ints_attribute, zip(*pads, strict=True))
        between = ints_attribute([0] * len(pads))
        edges = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": between}
        return self.add("pad", [value, zero], _shaped(value, shape), **edges)

    def concatenate(self, values: Sequence[Value]) -> Value:
        """Of values of one shape, along the last axis."""
        *leading, last = declared_shape(values[0])
        if len(values) == 1:
            return values[0]
        type = _shaped(values[0], [*leading, last * len(values)])
        return self.add("concatenate", values, type, dimension=int_attribute(len(leading)))

    def extreme(self, name: str, value: Value) -> Value:
        """The `maximum` or `minimum` of 0 and all the elements at each index of the first axis."""
        element, shape = element_type(value.type), declared_shape(value)
        body = Block([Value(TensorType((), element)) for _ in range(2)])
        step = body.append(
            Operation(f"stablehlo.{name}", body.arguments, [Value(body.arguments[0].type)])
        )
        body.append(Operation("stablehlo.return", step.results))
        op = Operation(
            "stablehlo.reduce",
            [value, self.constant(np.zeros((), numpy_dtype(element)))],
            [Value(_shaped(value, shape[:1]))],
            properties={"dimensions": ints_attribute(range(1, len(shape)))},
            regions=[Region([body])],
            location=self._position.location,
        )
        return self._position.insert_before(op).result

    def product(self, left: Value, right: Value, summed: tuple[int, int], type: Type) -> Value:
        axes = "lhs_contracting_dimensions = [{}], rhs_contracting_dimensions = [{}]".format(
            *summed
        )
        return self.add(
            "dot_general", [left, right], type, dot_dimension_numbers=f"#stablehlo.dot<{axes}>"
        )


def _shaped(value: Value, shape: Sequence[int]) -> TensorType:
    return TensorType(tuple(shape), element_type(value.type))
