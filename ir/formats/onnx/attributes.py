"""A node's attributes as MLIR attribute text, and back."""

import re

from onnx import AttributeProto, TensorProto

from quantsat.ir.attributes import (
    as_float,
    as_floats,
    as_int,
    as_ints,
    as_string,
    float_attribute,
    int_attribute,
    ints_attribute,
    list_attribute,
    string_attribute,
)
from quantsat.ir.core import Module, Operation
from quantsat.ir.errors import InputError
from quantsat.ir.formats.onnx.model import as_strings, strings
from quantsat.ir.formats.onnx.tensors import Storage, tensor_proto, to_array
from quantsat.ir.tensors import tensor_attribute

_INTEGER = r"\s*(-?\d+\s*(:\s*[su]?i\d+)?|true|false)\s*"
_INT = re.compile(_INTEGER)
_INTS = re.compile(rf"array<[su]?i|\[{_INTEGER}[,\]]")
_STRINGS = re.compile(r'\[\s*["\]]')


def attribute_text(proto: AttributeProto, module: Module, storage: Storage) -> str | None:
    """None for the rare attribute that has no MLIR spelling, such as a sparse tensor."""
    if "." in proto.name:  # Dotted names are notes on the op, which the writer leaves out.
        return None
    try:
        match proto.type:
            case AttributeProto.INT:
                return int_attribute(proto.i)
            case AttributeProto.FLOAT:
                return float_attribute(proto.f)
            case AttributeProto.STRING:
                return string_attribute(proto.s.decode())
            case AttributeProto.INTS:
                return ints_attribute(list(proto.ints))
            case AttributeProto.FLOATS if proto.floats:
                return list_attribute([float_attribute(number) for number in proto.floats])
            case AttributeProto.STRINGS:
                return strings(text.decode() for text in proto.strings)
            case AttributeProto.TENSOR if proto.t.data_type != TensorProto.STRING:
                return tensor_attribute(module, to_array(proto.t, storage), proto.name)
    except UnicodeDecodeError:
        pass
    return None


def attribute_protos(
    op: Operation, module: Module, memory: dict[str, memoryview]
) -> list[AttributeProto]:
    texts = sorted((op.attributes | op.properties).items())
    try:
        return [_proto(name, text, module, memory) for name, text in texts if "." not in name]
    except InputError as error:
        raise op.error(f"has an attribute that ONNX cannot hold: {error.message}") from None


def _proto(name: str, text: str, module: Module, memory: dict[str, memoryview]) -> AttributeProto:
    if _INT.fullmatch(text):
        return AttributeProto(name=name, type=AttributeProto.INT, i=as_int(text))
    if _INTS.match(text):
        return AttributeProto(name=name, type=AttributeProto.INTS, ints=as_ints(text))
    if text.startswith('"'):
        return AttributeProto(name=name, type=AttributeProto.STRING, s=as_string(text).encode())
    if _STRINGS.match(text):
        texts = [item.encode() for item in as_strings(text)]
        return AttributeProto(name=name, type=AttributeProto.STRINGS, strings=texts)
    if text.startswith("dense"):
        tensor = tensor_proto(text, module, memory)
        return AttributeProto(name=name, type=AttributeProto.TENSOR, t=tensor)
    if text.startswith(("[", "array<")):
        return AttributeProto(name=name, type=AttributeProto.FLOATS, floats=as_floats(text))
    return AttributeProto(name=name, type=AttributeProto.FLOAT, f=as_float(text))
