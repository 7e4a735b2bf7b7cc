"""The kinds of value that the graph tells apart."""

from quantsat.ir.core import CONSTANTS, Value
from quantsat.ir.types import FloatType, MemRefType, element_type


def is_float(value: Value) -> bool:
    """Whether this is a float scalar, vector or tensor. Memory is never quantized."""
    type = value.type
    return isinstance(element_type(type), FloatType) and not isinstance(type, MemRefType)


def is_constant(value: Value) -> bool:
    op = value.producer
    return op is not None and op.name in CONSTANTS
