"""The memref form of each type, and the ops that put a value into it and take it out."""

from functools import lru_cache

from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects.segments import SEGMENT_SIZES, segment_sizes
from quantsat.ir.types import (
    ComplexType,
    FloatType,
    FunctionType,
    IndexType,
    IntegerType,
    MemRefType,
    QuantizedType,
    TensorType,
    Type,
    VectorType,
    element_type,
    with_element,
)

_MEMREF_ELEMENTS = (IntegerType, IndexType, FloatType, ComplexType, VectorType)


@lru_cache(maxsize=4096)
def box_type(type: Type) -> MemRefType | None:
    """The memref that holds a value of this type, if there is one."""
    type = _storage(type)
    if isinstance(type, _MEMREF_ELEMENTS):
        return MemRefType((), type)
    # An encoding, such as a sparse one, says that the elements are not laid out as a memref's.
    if isinstance(type, TensorType) and type.encoding is None:
        return MemRefType(type.shape, type.element) if box_type(type.element) else None
    return None


@lru_cache(maxsize=4096)
def boxed_signature(type: FunctionType) -> FunctionType:
    inputs, results = (
        tuple([_passed_as(each) for each in types]) for types in (type.inputs, type.results)
    )
    return FunctionType(inputs, results)


def box(value: Value, location: str | None) -> tuple[list[Operation], Value]:
    """The ops that box a value, and the box."""
    type = box_type(value.type)
    assert type is not None
    ops, memref = [], Value(type)
    if (storage := _storage(value.type)) is not value.type:
        ops.append(Operation("quant.scast", [value], [Value(storage)], location=location))
        value = ops[0].result
    if isinstance(storage, TensorType):
        ops.append(Operation("bufferization.to_buffer", [value], [memref], location=location))
    else:
        no_sizes = {SEGMENT_SIZES: segment_sizes([[], []])}
        ops.append(Operation("memref.alloc", [], [memref], properties=no_sizes, location=location))
        ops.append(Operation("memref.store", [value, memref], location=location))
    return ops, memref


def unbox(memref: Value, value: Value, location: str | None) -> list[Operation]:
    """The ops that define `value` from its box."""
    storage = _storage(value.type)
    name = "bufferization.to_tensor" if isinstance(storage, TensorType) else "memref.load"
    if storage is value.type:
        return [Operation(name, [memref], [value], location=location)]
    read = Operation(name, [memref], [Value(storage)], location=location)
    return [read, Operation("quant.scast", read.results, [value], location=location)]


def _passed_as(type: Type) -> Type:
    return boxed_signature(type) if isinstance(type, FunctionType) else box_type(type) or type


def _storage(type: Type) -> Type:
    """MLIR allows no memref of a quantized type, so such a value travels as its integers."""
    element = element_type(type)
    return with_element(type, element.storage) if isinstance(element, QuantizedType) else type
