"""The kinds of values that maps tell apart."""

from quantsat.ir.core import Value
from quantsat.ir.types import MemRefType, ShapedType, bit_width


def is_tensor(value: Value) -> bool:
    """Whether this is a shaped value, as opposed to memory."""
    return isinstance(value.type, ShapedType) and not is_memory(value)


def is_scalar(value: Value) -> bool:
    return bit_width(value.type) is not None


def is_memory(value: Value) -> bool:
    return isinstance(value.type, MemRefType)


def is_data(value: Value) -> bool:
    """False for memory, and for a handle such as a buffer view, a token or a tuple."""
    return is_tensor(value) or is_scalar(value)
