"""Moving large tensors out of a serialized model and back in, without copying them.

Protobuf copies all that it parses or serializes, and stops at 2 GB. So it only ever sees a
skeleton: the model with each large tensor as a reference, in ONNX's external-data form.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto

Chunks = list[bytes | memoryview]

LARGE_BYTES = 1024
# No file has this name. As a location it means the model file, and as a prefix, memory.
NOT_A_FILE = "\0quantsat\0"

_MAX_DEPTH = 100  # Protobuf's own limit.
_LENGTH_DELIMITED = 2
_FIXED_BYTES = {1: 8, 5: 4}
# Packed floats and doubles have the same bytes as raw data.
_DATA_FIELDS = {
    TensorProto.RAW_DATA_FIELD_NUMBER: None,
    TensorProto.FLOAT_DATA_FIELD_NUMBER: TensorProto.FLOAT,
    TensorProto.DOUBLE_DATA_FIELD_NUMBER: TensorProto.DOUBLE,
}


def refer(tensor: TensorProto, location: str, **extent: int) -> None:
    """Say where a tensor's bytes are, with an optional `offset` and `length`."""
    tensor.data_location = TensorProto.EXTERNAL
    del tensor.external_data[:]
    for key, value in {"location": location, **extent}.items():
        tensor.external_data.add(key=key, value=str(value))


def cut_tensors(model: memoryview) -> ModelProto:
    """Parse a model, leaving its large tensors where they are, at the location NOT_A_FILE."""

    def cut(start: int, end: int) -> Chunks:
        data = [field for field in _fields(model, start, end) if field[0] in _DATA_FIELDS]
        if len(data) == 1:
            number, tag, begin, stop = data[0]
            tensor = TensorProto.FromString(b"".join([model[start:tag], model[stop:end]]))
            inline = tensor.data_location != TensorProto.EXTERNAL
            if (
                inline
                and stop - begin > LARGE_BYTES
                and _DATA_FIELDS[number] in (None, tensor.data_type)
            ):
                refer(tensor, NOT_A_FILE, offset=begin, length=stop - begin)
                return [tensor.SerializeToString()]
        return [model[start:end]]

    chunks = _replace_tensors(model, lambda start, end: end - start > LARGE_BYTES, cut)
    return ModelProto.FromString(b"".join(chunks))


def paste_tensors(skeleton: ModelProto, memory: Mapping[str, memoryview]) -> Chunks:
    """The pieces of the serialized model in which the tensors in `memory` are inline."""
    serialized = skeleton.SerializeToString(deterministic=True)
    marker = NOT_A_FILE.encode()

    def paste(start: int, end: int) -> Chunks:
        tensor = TensorProto.FromString(serialized[start:end])
        data = memory.get(tensor.external_data[0].value) if tensor.external_data else None
        if data is None:
            return [serialized[start:end]]
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
        header = _header(TensorProto.RAW_DATA_FIELD_NUMBER, len(data))
        return [tensor.SerializeToString() + header, data]

    return _replace_tensors(
        memoryview(serialized), lambda start, end: serialized.find(marker, start, end) >= 0, paste
    )


def _replace_tensors(
    model: memoryview,
    matters: Callable[[int, int], bool],
    replace: Callable[[int, int], Chunks],
) -> Chunks:
    """Replace tensors at any depth, looking only into the byte ranges that matter."""

    def visit(descriptor: Any, start: int, end: int, depth: int) -> Chunks:
        if descriptor is TensorProto.DESCRIPTOR:
            return replace(start, end)
        if depth > _MAX_DEPTH:
            raise DecodeError("messages are nested too deeply")
        children = _message_fields(descriptor)
        chunks: Chunks = []
        for number, tag, begin, stop in _fields(model, start, end):
            if number in children and matters(begin, stop):
                inner = visit(children[number], begin, stop, depth + 1)
                chunks += [model[start:tag], _header(number, sum(map(len, inner))), *inner]
                start = stop
        return [*chunks, model[start:end]]

    return visit(ModelProto.DESCRIPTOR, 0, len(model), 0)


@cache
def _message_fields(descriptor: Any) -> dict[int, Any]:
    return {field.number: field.message_type for field in descriptor.fields if field.message_type}


def _fields(data: memoryview, position: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Each length-delimited field: its number, where its tag starts, and its payload's range."""
    while position < end:
        tag = position
        key, position = _read_varint(data, position, end)
        if key & 7 == _LENGTH_DELIMITED:
            length, begin = _read_varint(data, position, end)
            position = begin + length
            if position > end:
                raise DecodeError("a field runs past the end")
            yield key >> 3, tag, begin, position
        elif key & 7 in _FIXED_BYTES:
            position += _FIXED_BYTES[key & 7]
        elif key & 7 == 0 and key:
            _, position = _read_varint(data, position, end)
        else:
            raise DecodeError("a field has no valid tag")


def _read_varint(data: memoryview, position: int, end: int) -> tuple[int, int]:
    value = shift = 0
    while position < end and shift < 70:
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
        shift += 7
    raise DecodeError("a number runs past the end")


def _header(number: int, length: int) -> bytes:
    """The tag and length that go before a length-delimited field."""
    encoded = bytearray()
    for value in number << 3 | _LENGTH_DELIMITED, length:
        while value > 0x7F:
            encoded.append(value & 0x7F | 0x80)
            value >>= 7
        encoded.append(value)
    return bytes(encoded)
