"""The kinds of value that the graph tells apart."""

from quantsat.ir.core import CONSTANTS, Operation, Value
from quantsat.ir.types import FloatType, MemRefType, element_type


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
