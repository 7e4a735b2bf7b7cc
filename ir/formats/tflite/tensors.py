"""A tensor's type and data, between LiteRT's tables and the IR."""

import math

import numpy as np

from quantsat.ir.errors import InputError
from quantsat.ir.formats.tflite.schema import Table, fb, names, number_of
from quantsat.ir.tensors import Array, numpy_dtype
from quantsat.ir.types import (
    F32,
    IntegerType,
    OpaqueType,
    QuantizedType,
    TensorType,
    Type,
    parse_type,
)

_ELEMENTS = {
    name: parse_type(text)
    for name, text in {
        **{f"FLOAT{width}": f"f{width}" for width in (16, 32, 64)},
        **{f"INT{width}": f"i{width}" for width in (2, 4, 8, 16, 32, 64)},
        **{f"UINT{width}": f"ui{width}" for width in (4, 8, 16, 32, 64)},
        **{name: f"!tfl.{name.lower()}" for name in ("RESOURCE", "STRING", "VARIANT")},
        "BOOL": "i1",
        "BFLOAT16": "bf16",
        "COMPLEX64": "complex<f32>",
        "COMPLEX128": "complex<f64>",
        "FLOAT8_E4M3FN": "f8E4M3FN",
        "FLOAT8_E5M2": "f8E5M2",
    }.items()
}
_NAMES = {element: name for name, element in _ELEMENTS.items()}


def storage_of(element: Type) -> Type:
    if isinstance(element, QuantizedType):
        return IntegerType(element.storage.width, "" if element.signed else "u")
    return element


def take_type(tensor: Table) -> TensorType:
    """The tensor's type, whose fields are then cleared unless they say more than it does."""
    if (element := _ELEMENTS.get(names("TensorType").get(tensor.type, ""))) is None:
        raise InputError(f"a tensor has the unknown type {tensor.type}")
    sizes, open_sizes = listed(tensor.shape), listed(tensor.shapeSignature)
    if min(sizes, default=0) < 0 or len(open_sizes) not in (0, len(sizes)):
        raise InputError(f"a tensor has the shape {sizes[:8]}, with the signature {open_sizes[:8]}")
    shape = tuple(None if size < 0 else size for size in open_sizes or sizes)
    if sizes == _smallest(shape):
        tensor.shape = None
    # Only a shape that is empty leaves the rank in doubt.
    tensor.type, tensor.shapeSignature, tensor.hasRank = 0, None, tensor.hasRank and not sizes
    if tensor.quantization and isinstance(element, IntegerType):
        element = _take_scales(tensor.quantization, element, shape)
    if tensor.quantization and _is_blank(tensor.quantization):
        tensor.quantization = None
    return TensorType(shape, element)


def give_type(tensor: Table, type: Type) -> None:
    """The reverse of `take_type`, but for scales in blocks."""
    if not isinstance(type, TensorType) or type.shape is None:
        raise InputError(f"a .tflite model holds tensors of known rank, not {type}")
    if (name := _NAMES.get(storage_of(element := type.element))) is None:
        raise InputError(f"a .tflite model has no elements of type {storage_of(element)}")
    tensor.type = number_of("TensorType", name)
    if tensor.shape is None:
        tensor.shape = np.array(_smallest(type.shape), np.int32)
    if None in type.shape:
        tensor.shapeSignature = np.array([-1 if n is None else n for n in type.shape], np.int32)
    if isinstance(element, QuantizedType):
        tensor.quantization = parameters = tensor.quantization or fb.QuantizationParametersT()
        if not element.blocks:
            parameters.scale = np.array(element.scales, np.float32)
            parameters.zeroPoint = np.array(element.zero_points, np.int64)
            parameters.quantizedDimension = element.axis or 0


def in_blocks(type: TensorType, size: int, scales: Array) -> TensorType:
    """A matrix's type, with a scale for each so many elements of a row."""
    shape, storage = type.static_shape or (), type.element
    is_even = len(shape) == 2 and size > 0 and scales.size * size == math.prod(shape) > 0
    if not (is_even and shape[1] % size == 0 and isinstance(storage, IntegerType)):
        raise InputError(f"{scales.size} scales do not cut {type} into blocks of {size}")
    element = QuantizedType(
        IntegerType(storage.width),
        storage.signedness != "u",
        F32,
        _checked(scales),
        (0,) * scales.size,
        blocks=((0, 1), (1, size)),
        scale_shape=(shape[0], shape[1] // size),
    )
    return TensorType(shape, element)


def unpacked(data: Array, type: TensorType) -> Array | None:
    """The elements in a buffer's bytes. None unless they are just those of a dense tensor."""
    shape, element = type.static_shape, storage_of(type.element)
    if shape is None or isinstance(element, OpaqueType):
        return None
    count, dtype, bits = math.prod(shape), numpy_dtype(element), _packed_bits(element)
    if bits is None:
        return data.view(dtype).reshape(shape) if len(data) == count * dtype.itemsize else None
    if len(data) != -(-count * bits // 8):
        return None
    fields = data[:, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    return np.asarray(fields.view(dtype).ravel()[:count] >> (8 - bits)).reshape(shape)


def packed(array: Array, element: Type) -> Array:
    """The bytes of a buffer. Narrow integers share a byte, the first in its low bits."""
    data = array.reshape(-1).view(np.uint8)
    if (bits := _packed_bits(storage_of(element))) is None:
        return data
    count = 8 // bits
    fields = np.pad(data, (0, -len(data) % count)) & ((1 << bits) - 1)
    return np.asarray(sum(fields[at::count] << (at * bits) for at in range(count)))


def _packed_bits(element: Type) -> int | None:
    return element.width if isinstance(element, IntegerType) and 1 < element.width < 8 else None


def _take_scales(parameters: Table, storage: IntegerType, shape: tuple[int | None, ...]) -> Type:
    if parameters.scale is None or not (count := len(parameters.scale)):
        return storage
    points, axis = listed(parameters.zeroPoint) or [0], parameters.quantizedDimension
    # Some converters give a bias the axis of its layer's weights.
    axis = 0 if len(shape) == 1 else axis
    if count > 1 and not (shape[axis:][:1] == (count,) and axis >= 0):
        raise InputError(f"{count} scales do not fit axis {axis} of the shape {list(shape[:8])}")
    element = QuantizedType(
        IntegerType(storage.width),
        storage.signedness != "u",
        F32,
        tuple(parameters.scale.tolist()),
        tuple(points * count if len(points) == 1 else points),
        axis if count > 1 else None,
    )
    low, high = element.storage_range
    fits = len(element.zero_points) == count and low <= min(points) <= max(points) <= high
    if not (fits and _are_scales(parameters.scale) and storage.width > 1):
        return storage  # LiteRT takes more than a quantized type holds, so the fields stay.
    parameters.scale, parameters.zeroPoint, parameters.quantizedDimension = None, None, 0
    return element


def _checked(scales: Array) -> tuple[float, ...]:
    if not _are_scales(scales):
        raise InputError("the scales of blocks must be positive and finite")
    return tuple(scales.ravel().tolist())


def _are_scales(numbers: Array) -> bool:
    return bool(((numbers > 0) & (numbers < np.inf)).all())


def _is_blank(parameters: Table) -> bool:
    vectors = parameters.min, parameters.max, parameters.scale, parameters.zeroPoint
    return not parameters.detailsType and not any(map(listed, vectors))


def listed(vector: Array | None) -> list[int]:
    return [] if vector is None else list(vector.tolist())


def _smallest(shape: tuple[int | None, ...]) -> list[int]:
    return [1 if size is None else size for size in shape]
