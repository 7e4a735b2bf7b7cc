"""ONNX tensors as arrays and back, with large ones left where their bytes are."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, ModelProto, TensorProto, helper, numpy_helper

from quantsat.ir.attributes import split_typed
from quantsat.ir.core import Module
from quantsat.ir.errors import InputError
from quantsat.ir.formats.onnx.types import data_type, element_of
from quantsat.ir.formats.onnx.wire import LARGE_BYTES, NOT_A_FILE, refer
from quantsat.ir.tensors import as_array
from quantsat.ir.types import TensorType, Type, bit_width

Storage = Callable[[str], memoryview]  # the bytes at a location


def is_external(tensor: TensorProto) -> bool:
    return tensor.data_location == TensorProto.EXTERNAL


def location_of(tensor: TensorProto) -> str:
    return _entries(tensor).get("location", "")


def tensors_in(message: Any) -> Iterator[TensorProto]:
    """Every tensor that a message holds, wherever it stands."""
    pending = [message]
    while pending:
        message = pending.pop()
        if isinstance(message, TensorProto):
            yield message
            continue
        for field, value in reversed(message.ListFields()):
            if field.message_type and field.message_type.name != "ValueInfoProto":
                pending += reversed(value) if field.is_repeated else [value]


def make_inline(message: ModelProto | AttributeProto | TensorProto, storage: Storage) -> None:
    """Copy into a message the bytes of the tensors that it only refers to."""
    for tensor in filter(is_external, tensors_in(message)):
        tensor.raw_data = bytes(external_bytes(tensor, storage))
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")


def to_array(tensor: TensorProto, storage: Storage) -> NDArray[Any]:
    """A view of the stored bytes, unless they must be unpacked."""
    element_of(tensor.data_type)
    try:
        if min(tensor.dims, default=0) < 0:
            raise ValueError("a dimension is negative")
        if is_external(tensor) and not _is_packed(tensor.data_type):
            dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
            return np.frombuffer(external_bytes(tensor, storage), dtype).reshape(tensor.dims)
        make_inline(tensor, storage)
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(
            f"the tensor's data does not fit its shape {list(tensor.dims)}: {error}", tensor.name
        ) from None


def with_onnx_dtype(array: NDArray[Any], type: Type | None) -> NDArray[Any]:
    """The IR reads narrow integers as whole bytes, while ONNX has a dtype for each width."""
    if not isinstance(type, TensorType):
        return array
    return array.astype(helper.tensor_dtype_to_np_dtype(data_type(type.element)), copy=False)


def tensor_proto(text: str, module: Module, memory: dict[str, memoryview]) -> TensorProto:
    """A tensor that holds a small constant, or refers to a large one that is put in `memory`."""
    array = as_array(text, module.resources)
    array = with_onnx_dtype(array, split_typed(text)[1])
    if array.nbytes <= LARGE_BYTES:
        return numpy_helper.from_array(array)
    tensor = TensorProto(dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
    location = f"{NOT_A_FILE}{len(memory)}"
    if _is_packed(tensor.data_type):
        memory[location] = memoryview(numpy_helper.from_array(array).raw_data)
    else:
        memory[location] = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    refer(tensor, location)
    return tensor


def _bits(code: int) -> int:
    width = bit_width(element_of(code)) or 0
    return width if 1 < width < 8 else 8 * helper.tensor_dtype_to_np_dtype(code).itemsize


def _is_packed(code: int) -> bool:
    return _bits(code) < 8


def _entries(tensor: TensorProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def external_bytes(tensor: TensorProto, storage: Storage) -> memoryview:
    location, entries = location_of(tensor), _entries(tensor)
    data = storage(location)
    needed = (math.prod(tensor.dims) * _bits(tensor.data_type) + 7) // 8
    offset, length = entries.get("offset", "0"), entries.get("length", str(needed))
    if not all(text.isdecimal() and len(text) < 20 for text in (offset, length)):
        raise InputError("the offset or length of the tensor's data is not a size", tensor.name)
    # Some exporters write a length of 0 to mean "as long as the shape needs".
    if int(length) not in (0, needed):
        raise InputError(
            f"the tensor has {length} bytes, but its shape {list(tensor.dims)} needs {needed}",
            tensor.name,
        )
    if int(offset) + needed > len(data):
        raise InputError(
            f"{location} is truncated: it has {len(data)} bytes, and the tensor ends at byte "
            f"{int(offset) + needed}",
            tensor.name,
        )
    return data[int(offset) : int(offset) + needed]
