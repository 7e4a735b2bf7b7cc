"""How numbers of each type are held: wrap-around, and quantized values."""

from typing import Any

import numpy as np

from quantsat.ir.core import Operation
from quantsat.ir.tensors import Array, numpy_dtype
from quantsat.ir.types import (
    IntegerType,
    MemRefType,
    QuantizedType,
    Type,
    bit_width,
    element_type,
)


def as_argument(value: Any, type: Type) -> Any:
    """A caller's value as the interpreter holds it. A memref stays the caller's own array."""
    if isinstance(type, MemRefType) or bit_width(element_type(type)) is None:
        return value
    return fit(value, type)


def fit(value: Any, type: Type) -> Array:
    """The value in the type's dtype. Integers wrap around at the type's own width."""
    element, array = element_type(type), np.asarray(value)
    dtype = numpy_dtype(element)
    if dtype == np.bool_ and array.dtype.kind in "iu":
        array = array & 1
    array = np.asarray(array).astype(dtype, copy=False)
    if dtype.kind in "iu" and (spare := 8 * dtype.itemsize - (bit_width(element) or 0)):
        return np.asarray(array << spare >> spare)
    return array


def signed(value: Array, type: Type) -> Array:
    """An integer's bits, read as a signed number."""
    if value.dtype == np.bool_:
        return np.asarray(-value.astype(np.int8))
    return fit(value, IntegerType(bit_width(element_type(type)) or 64))


def unsigned(value: Array, type: Type) -> Array:
    """An integer's bits, read as an unsigned number."""
    if value.dtype == np.bool_:
        return value.astype(np.uint8)
    return fit(value, IntegerType(bit_width(element_type(type)) or 64, "u"))


def divide_toward_zero(a: Array, b: Array) -> Array:
    return np.asarray((a - np.fmod(a, b)) // b)


def expressed(value: Array, type: Type) -> Array:
    """The real numbers behind a quantized value. A value of another type stays as it is."""
    element = element_type(type)
    if not isinstance(element, QuantizedType):
        return value
    scales, zero_points = _parameters(element, value.shape)
    return np.asarray((value.astype(np.float64) - zero_points) * scales)


def expressed_operands(op: Operation, values: tuple[Array, ...]) -> list[Array]:
    return [expressed(value, each.type) for value, each in zip(values, op.operands, strict=True)]


def stored(value: Any, type: Type) -> Array:
    """Real numbers as a value of `type`. Quantizing rounds ties to even, and saturates."""
    element, array = element_type(type), np.asarray(value)
    if isinstance(element, QuantizedType):
        scales, zero_points = _parameters(element, array.shape)
        steps = np.rint(array.astype(np.float64) / scales)
        low, high = element.storage_range
        array = np.minimum(np.maximum(np.where(np.isnan(steps), 0, steps) + zero_points, low), high)
    return fit(array, type)


def _parameters(type: QuantizedType, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Scales and zero points that broadcast against a value of this shape."""

    def spread(numbers: tuple[float, ...]) -> Array:
        if type.blocks:
            array = np.reshape(numbers, type.scale_shape)
            for axis, size in type.blocks:
                array = array.repeat(size, axis).take(range(shape[axis]), axis)
            return array
        sizes = [-1 if axis == type.axis else 1 for axis in range(len(shape))]
        return np.array(numbers).reshape(sizes)

    return spread(type.scales), spread(type.zero_points)
