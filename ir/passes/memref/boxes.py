"""The memref form of each type, and the ops that put a value into it and take it out."""

from functools import lru_cache

from quantsat.ir.attributes import UNIT
from quantsat.ir.core import Value
from quantsat.ir.passes.memref.builder import Builder
from quantsat.ir.passes.memref.copies import private_copy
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


def box(builder: Builder, value: Value, copy: bool) -> Value:
    """A box that holds the value. With `copy`, a tensor's box has memory of its own."""
    type = box_type(value.type)
    assert type is not None
    if (storage := _storage(value.type)) is not value.type:
        value = builder.value("quant.scast", [value], storage)
    if isinstance(storage, TensorType):
        memref = builder.value("bufferization.to_buffer", [value], type, read_only=UNIT)
        return private_copy(builder, memref) if copy else memref
    builder.add("memref.store", [value, memref := builder.allocate(type)])
    return memref


def unbox(builder: Builder, memref: Value, value: Value, copy: bool) -> None:
    """Define `value` from its box. Without `copy`, no other tensor may have the box's memory."""
    storage = _storage(value.type)
    stored = value if storage is value.type else Value(storage)
    if not isinstance(storage, TensorType):
        builder.add("memref.load", [memref], stored)
    elif copy:
        memref = private_copy(builder, memref)
        builder.add("bufferization.to_tensor", [memref], stored, restrict=UNIT, writable=UNIT)
    else:
        builder.add("bufferization.to_tensor", [memref], stored, restrict=UNIT)
    if stored is not value:
        builder.add("quant.scast", [stored], value)


def _passed_as(type: Type) -> Type:
    return boxed_signature(type) if isinstance(type, FunctionType) else box_type(type) or type


def _storage(type: Type) -> Type:
    """MLIR allows no memref of a quantized type, so such a value travels as its integers."""
    element = element_type(type)
    return with_element(type, element.storage) if isinstance(element, QuantizedType) else type
