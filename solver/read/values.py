"""The kinds of value that quantization tells apart."""

import math
from collections.abc import Iterator
from functools import lru_cache

from quantsat.ir.core import CONSTANTS, Operation, Value
from quantsat.ir.interfaces import Shape
from quantsat.ir.types import FloatType, MemRefType, ShapedType, bit_width, element_type


def is_float(value: Value) -> bool:
    """Whether this is a float scalar, vector or tensor. Memory is never quantized."""
    type = value.type
    return isinstance(element_type(type), FloatType) and not isinstance(type, MemRefType)


def floats_defined_by(op: Operation) -> list[Value]:
    """The floats among an op's results, and among the arguments of its blocks."""
    arguments = [
        each for region in op.regions for block in region.blocks for each in block.arguments
    ]
    return list(filter(is_float, [*op.results, *arguments]))


def is_constant(value: Value) -> bool:
    op = value.producer
    return op is not None and op.name in CONSTANTS


def values_read(op: Operation) -> Iterator[Value]:
    """The operands of an op, and of all ops in its regions."""
    return (value for nested in op.walk() for value in nested.operands)


def declared_shape(value: Value) -> Shape:
    """The shape in a value's type, with 1 for each size that is left open."""
    shape = value.type.shape if isinstance(value.type, ShapedType) else None
    return _closed(shape or ())


@lru_cache(maxsize=1024)
def _closed(shape: tuple[int | None, ...]) -> Shape:
    return tuple(1 if size is None else size for size in shape)


def float_bytes(value: Value) -> float:
    """The size of a constant as the program has it."""
    return math.prod(declared_shape(value)) * (bit_width(element_type(value.type)) or 32) / 8
