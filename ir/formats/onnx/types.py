"""ONNX's types as IR types, and back."""

from functools import lru_cache

from onnx import TensorProto, TypeProto

from quantsat.ir.errors import InputError
from quantsat.ir.types import NoneType, OpaqueType, TensorType, Type, parse_type

NONE = NoneType()
UNKNOWN = OpaqueType("!onnx.unknown")
# Sequences, maps and optionals are only passed through, so they keep their serialized form.
_SERIALIZED = '!onnx.type<"'

_ELEMENTS: dict[int, Type] = {
    code: parse_type(text)
    for code, text in {
        TensorProto.BOOL: "i1",
        TensorProto.INT2: "i2",
        TensorProto.INT4: "i4",
        TensorProto.INT8: "i8",
        TensorProto.INT16: "i16",
        TensorProto.INT32: "i32",
        TensorProto.INT64: "i64",
        TensorProto.UINT2: "ui2",
        TensorProto.UINT4: "ui4",
        TensorProto.UINT8: "ui8",
        TensorProto.UINT16: "ui16",
        TensorProto.UINT32: "ui32",
        TensorProto.UINT64: "ui64",
        TensorProto.FLOAT4E2M1: "f4E2M1FN",
        TensorProto.FLOAT6E2M3: "f6E2M3FN",
        TensorProto.FLOAT6E3M2: "f6E3M2FN",
        TensorProto.FLOAT8E4M3FN: "f8E4M3FN",
        TensorProto.FLOAT8E4M3FNUZ: "f8E4M3FNUZ",
        TensorProto.FLOAT8E5M2: "f8E5M2",
        TensorProto.FLOAT8E5M2FNUZ: "f8E5M2FNUZ",
        TensorProto.FLOAT8E8M0: "f8E8M0FNU",
        TensorProto.BFLOAT16: "bf16",
        TensorProto.FLOAT16: "f16",
        TensorProto.FLOAT: "f32",
        TensorProto.DOUBLE: "f64",
        TensorProto.COMPLEX64: "complex<f32>",
        TensorProto.COMPLEX128: "complex<f64>",
        TensorProto.STRING: "!onnx.string",
    }.items()
}
_DATA_TYPES = {element: code for code, element in _ELEMENTS.items()}


def element_of(code: int) -> Type:
    """The element type that a `TensorProto.DataType` stands for."""
    if code not in _ELEMENTS:
        raise InputError(f"{code} is not an ONNX element type")
    return _ELEMENTS[code]


def data_type(element: Type) -> int:
    """The `TensorProto.DataType` of an element type."""
    if element not in _DATA_TYPES:
        raise InputError(f"ONNX has no element type {element}")
    return _DATA_TYPES[element]


def without_sizes(type: Type) -> Type:
    if isinstance(type, TensorType) and type.shape:
        return TensorType((None,) * len(type.shape), type.element)
    return type


def type_from_proto(proto: TypeProto) -> Type:
    kind = proto.WhichOneof("value")
    if kind is None or (kind == "tensor_type" and not proto.tensor_type.elem_type):
        return UNKNOWN
    if kind != "tensor_type":
        return OpaqueType(f'{_SERIALIZED}{proto.SerializeToString().hex()}">')
    tensor = proto.tensor_type
    if not tensor.HasField("shape"):
        return TensorType(None, element_of(tensor.elem_type))
    shape = tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None
        for dim in tensor.shape.dim
    )
    return TensorType(shape, element_of(tensor.elem_type))


@lru_cache(maxsize=4096)
def type_to_proto(type: Type) -> TypeProto | None:
    """A shared message, to be copied and not changed. None if the type is unknown."""
    if type in (UNKNOWN, NONE):
        return None
    if str(type).startswith(_SERIALIZED):
        return TypeProto.FromString(bytes.fromhex(str(type)[len(_SERIALIZED) : -2]))
    if not isinstance(type, TensorType):
        raise InputError(f"ONNX has no type {type}")
    proto = TypeProto()
    proto.tensor_type.elem_type = data_type(type.element)
    if type.shape is not None:
        proto.tensor_type.shape.SetInParent()
        for size in type.shape:
            proto.tensor_type.shape.dim.add(dim_value=size)
    return proto
