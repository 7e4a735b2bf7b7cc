"""Constant attributes to and from numpy arrays."""

import math
import re
from collections.abc import Mapping
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from quantsat.ir.attributes import split_typed
from quantsat.ir.core import CONSTANTS, Module, Operation, Resource, Value
from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.syntax import enclosed, excerpt, float_literal, parse_integer, read_name
from quantsat.ir.types import (
    I1,
    I64,
    FloatType,
    IndexType,
    IntegerType,
    QuantizedType,
    ShapedType,
    TensorType,
    Type,
    element_type,
    parse_type,
)

Array = NDArray[Any]

MAX_LISTED_ELEMENTS = 1 << 24
"""The most numbers that an attribute may expand to when it is read as a list."""

_MAX_ELEMENTS_IN_TEXT = 32
_HEX_FROM = 101  # As in MLIR, a constant of this many elements is written as hex.

_DTYPES: dict[Type, np.dtype[Any]] = {
    parse_type(name): np.dtype(dtype)
    for name, dtype in {
        "i1": np.bool_,
        **{f"i{width}": f"int{width}" for width in (8, 16, 32, 64)},
        **{f"ui{width}": f"uint{width}" for width in (8, 16, 32, 64)},
        **{f"f{width}": f"float{width}" for width in (16, 32, 64)},
        "complex<f32>": np.complex64,
        "complex<f64>": np.complex128,
        "bf16": ml_dtypes.bfloat16,
        "f4E2M1FN": ml_dtypes.float4_e2m1fn,
        "f6E2M3FN": ml_dtypes.float6_e2m3fn,
        "f6E3M2FN": ml_dtypes.float6_e3m2fn,
        "f8E3M4": ml_dtypes.float8_e3m4,
        "f8E4M3": ml_dtypes.float8_e4m3,
        "f8E4M3FN": ml_dtypes.float8_e4m3fn,
        "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
        "f8E4M3B11FNUZ": ml_dtypes.float8_e4m3b11fnuz,
        "f8E5M2": ml_dtypes.float8_e5m2,
        "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
        "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
    }.items()
}
_ELEMENTS = {dtype: element for element, dtype in _DTYPES.items()} | {
    np.dtype(ml_dtypes.int2): IntegerType(2),
    np.dtype(ml_dtypes.int4): IntegerType(4),
    np.dtype(ml_dtypes.uint2): IntegerType(2, "u"),
    np.dtype(ml_dtypes.uint4): IntegerType(4, "u"),
}


def numpy_dtype(element: Type) -> np.dtype[Any]:
    """The dtype that holds an element. An odd width such as i4 takes the next whole one."""
    match _stored(element):
        case IndexType():
            return _DTYPES[I64]
        case IntegerType(width, signedness) if 1 < width <= 64:
            whole = max(8, 1 << (width - 1).bit_length())
            return np.dtype(f"{'u' if signedness == 'u' else ''}int{whole}")
        case stored if stored in _DTYPES:
            return _DTYPES[stored]
    raise InputError(f"elements of type {excerpt(str(element))} cannot be computed with")


def type_of(array: Array) -> TensorType:
    if array.dtype not in _ELEMENTS:
        raise InputError(f"an array of {array.dtype} has no tensor type")
    return TensorType(array.shape, _ELEMENTS[array.dtype])


def as_array(text: str, resources: Mapping[str, Resource]) -> Array:
    """A number or a dense tensor. The array may be a read-only view of a splat or a resource."""
    literal, type = split_typed(text)
    if type is None:
        untyped = FloatType("f64") if "." in literal else I64
        type = I1 if literal in ("true", "false") else untyped
    element = _stored(element_type(type))
    try:
        if not isinstance(type, ShapedType):
            return _from_literals(literal, element).reshape(())
        if (shape := type.static_shape) is None:
            raise InputError(f"a constant needs a static shape, not {excerpt(str(type))}")
        if (name := _resource_name(literal)) is not None:
            if name not in resources:
                raise InputError(f"the module has no resource named {excerpt(name)}")
            return _from_bytes(resources[name].data, element).reshape(shape)
        if (body := enclosed(literal, "dense<")) is None:
            raise InputError(f"expected a dense tensor, found {excerpt(text)}")
        if body.startswith('"0x'):
            return _shaped(_from_bytes(bytes.fromhex(body[3:-1]), element), shape)
        flat = _from_literals(body, element)
        return flat.reshape(shape) if body.startswith("[") else _shaped(flat, shape)
    except (ValueError, OverflowError) as error:
        raise InputError(f"the constant {excerpt(text)} does not fit its type: {error}") from None


def has_elements(text: str, resources: Mapping[str, Resource]) -> bool:
    """False for a sparse or a dialect's own constant, and for a resource without its bytes."""
    text = text.lstrip()
    if text.startswith("dense_resource<"):
        return _resource_name(split_typed(text)[0]) in resources
    return bool(text) and not text.startswith(("sparse", "#"))


def as_small_array(text: str) -> Array:
    """`as_array` for a caller that visits each element, however many a short splat stands for."""
    array = as_array(text, {})
    if array.size > MAX_LISTED_ELEMENTS:
        raise LimitError(f"{excerpt(text)} has more than {MAX_LISTED_ELEMENTS:,} elements")
    return array


def without_repeats(array: Array) -> Array:
    """A splat from `as_array` as an array of its one element. Any other array as it is."""
    array = np.asarray(array)
    return array if any(array.strides) or not array.size else np.array([array.flat[0]])


def wrap_to_width(array: Array, element: Type) -> Array:
    """Drop the bits that a narrow integer type lacks, and extend its sign."""
    if isinstance(element, IntegerType) and 1 < element.width < 8 * array.itemsize:
        spare = 8 * array.itemsize - element.width
        array = array << spare >> spare
    return array


def constant_value(op: Operation, module: Module) -> Array | None:
    """The value of a constant op, or None for any other op."""
    if op.name not in CONSTANTS or (text := op.attribute("value")) is None:
        return None
    try:
        return as_array(text, module.resources)
    except InputError as error:
        raise op.error(f"has a bad value: {error.message}") from None


def known_value(value: Value | None, module: Module) -> Array | None:
    """The array behind a value, if it is a constant."""
    return constant_value(value.producer, module) if value and value.producer else None


def set_constant(value: Value, array: Array, module: Module) -> None:
    """Give a constant other numbers, of the same shape and type."""
    assert value.producer is not None
    value.producer.set_attribute("value", tensor_attribute(module, array, value.id))


def tensor_attribute(module: Module, array: Array, name: str) -> str:
    """Inline if the array is small, and else as a resource."""
    if array.size <= _MAX_ELEMENTS_IN_TEXT:
        return dense_attribute(array)
    return resource_attribute(module, array, name or "constant")


def dense_attribute(array: Array, type: Type | None = None) -> str:
    """The array as inline text. With a scalar `type`, that is a plain number."""
    type = type or type_of(array)
    array = np.asarray(without_repeats(array), numpy_dtype(element_type(type)))
    if not isinstance(type, ShapedType):
        (literal,) = _literals(array)
        return literal if type == I1 else f"{literal} : {type}"
    raw = _bytes_of(array).reshape(array.size, array.itemsize)
    if array.size == 0:
        body = ""
    elif (raw == raw[0]).all():
        (body,) = _literals(array.ravel()[:1])
    elif array.size >= _HEX_FROM and array.dtype != np.bool_:
        body = f'"0x{raw.data.hex().upper()}"'
    else:
        items = _literals(array)
        for size in reversed(array.shape):
            items = [f"[{', '.join(items[i : i + size])}]" for i in range(0, len(items), size)]
        (body,) = items
    return f"dense<{body}> : {type}"


def resource_attribute(
    module: Module, array: Array, name_hint: str, type: Type | None = None
) -> str:
    """Store the array among the module's resources, uncopied if it can be, and refer to it."""
    type = type or type_of(array)
    array = np.asarray(array, numpy_dtype(element_type(type)))
    name = stem = re.sub(r"^(?![A-Za-z_])|[^A-Za-z0-9_.]", "_", name_hint)
    suffix = len(module.resources)
    while name in module.resources:
        name, suffix = f"{stem}_{suffix}", suffix + 1
    module.resources[name] = Resource(_bytes_of(array).data, array.dtype.alignment)
    return f"dense_resource<{name}> : {type}"


def _resource_name(literal: str) -> str | None:
    name = enclosed(literal, "dense_resource<")
    return name and read_name(name)


def _stored(element: Type) -> Type:
    if isinstance(element, QuantizedType):
        return IntegerType(element.storage.width, "" if element.signed else "u")
    return element


def _bytes_of(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _shaped(flat: Array, shape: tuple[int, ...]) -> Array:
    return np.broadcast_to(flat[0], shape) if flat.size == 1 else flat.reshape(shape)


def _from_bytes(data: bytes | memoryview, element: Type) -> Array:
    array = np.frombuffer(data, numpy_dtype(element))
    if element == I1:
        return array.view(np.uint8).astype(np.bool_)
    return wrap_to_width(array, element)


def _from_literals(text: str, element: Type) -> Array:
    dtype = numpy_dtype(element)
    words = re.findall(r"[^][(),\s]+", text)
    if isinstance(element, IntegerType | IndexType):
        width = element.width if isinstance(element, IntegerType) else 64
        numbers = [int(w == "true") if w in ("true", "false") else parse_integer(w) for w in words]
        if numbers and not -(1 << width) // 2 <= min(numbers) <= max(numbers) < 1 << width:
            raise OverflowError(f"a value needs more than {width} bits")
        bits = np.array([number % (1 << width) for number in numbers], f"u{dtype.itemsize}")
        return _from_bytes(bits.data, element)
    part = np.empty(0, dtype).real.dtype
    with np.errstate(over="ignore"):
        parts = np.array([0.0 if "x" in word else float(word) for word in words]).astype(part)
    for index, word in enumerate(words):
        if "x" in word:
            parts.view(f"u{part.itemsize}")[index] = parse_integer(word)
    return parts.view(dtype)


def _literals(array: Array) -> list[str]:
    flat = np.ascontiguousarray(array).reshape(-1)
    if flat.dtype.kind in "biu":
        return [str(number).lower() for number in flat.tolist()]
    if flat.dtype.kind == "c":
        pairs = zip(_literals(flat.real), _literals(flat.imag), strict=True)
        return [f"({real},{imaginary})" for real, imaginary in pairs]
    return [
        float_literal(number) if math.isfinite(number) else f"0x{bits:X}"
        for number, bits in zip(
            flat.astype(np.float64).tolist(), flat.view(f"u{flat.itemsize}").tolist(), strict=True
        )
    ]
