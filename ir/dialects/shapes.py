"""Shapes of values, in which a dynamic size agrees with any other."""

from collections.abc import Sequence

from quantsat.ir.core import Operation, Value
from quantsat.ir.types import Shape, ShapedType, Type


def shape_of(type: Type) -> Shape | None:
    """A type's shape: empty for a scalar, and None if it is unranked."""
    return type.shape if isinstance(type, ShapedType) else ()


def is_unranked(type: Type) -> bool:
    return isinstance(type, ShapedType) and type.shape is None


def rank_of(value: Value) -> int:
    """The number of known dimensions, so 0 for an unranked value."""
    return len(shape_of(value.type) or ())


def ranked_shape(op: Operation, value: Value) -> Shape:
    if (shape := shape_of(value.type)) is None:
        raise op.error(f"needs a known rank, which {value.type} does not have")
    return shape


def compatible(first: Sequence[int | None] | None, second: Sequence[int | None] | None) -> bool:
    if first is None or second is None or first == second:
        return True
    return len(first) == len(second) and all(
        a == b or a is None or b is None for a, b in zip(first, second, strict=True)
    )


def expect_shape(op: Operation, value: Value, expected: Sequence[int | None] | None) -> None:
    if expected is not None and not compatible(shape_of(value.type), expected):
        sizes = ", ".join("?" if size is None else str(size) for size in expected)
        raise op.error(f"expected the shape [{sizes}], found {value.type}")


def check_broadcast(op: Operation, operand: Value) -> None:
    """Check that an operand stretches to the op's result, with their last dimensions aligned."""
    shape, result = shape_of(operand.type), shape_of(op.results[0].type)
    if shape is None or result is None or shape == result:
        return
    stretched = [None if size == 1 else size for size in shape]
    if not compatible(stretched, result[max(0, len(result) - len(shape)) :]):
        raise op.error(f"cannot broadcast {operand.type} to {op.results[0].type}")
