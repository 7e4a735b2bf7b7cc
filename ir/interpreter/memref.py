"""Memrefs and tensors. Crossing between the two copies, so a tensor never changes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects.shapes import ranked_shape
from quantsat.ir.dialects.tensor import window
from quantsat.ir.interpreter.machine import Frame, implements
from quantsat.ir.tensors import Array, numpy_dtype
from quantsat.ir.types import element_type


def sized(op: Operation, value: Value, dynamic_sizes: Iterable[Array]) -> list[int]:
    """A value's shape, with its dynamic sizes filled in from the front of `dynamic_sizes`."""
    sizes = iter(dynamic_sizes)
    return [int(next(sizes)) if size is None else size for size in ranked_shape(op, value)]


def zeros(op: Operation, value: Value, dynamic_sizes: Iterable[Array]) -> Array:
    return np.zeros(sized(op, value, dynamic_sizes), numpy_dtype(element_type(value.type)))


def view(frame: Frame, op: Operation, array: Array) -> Array:
    """The op's window onto the array."""
    part = window(op)
    offsets, sizes, strides = (
        [each if isinstance(each, int) else int(frame.values[each]) for each in entries]
        for entries in (part.offsets, part.sizes, part.strides)
    )
    slices = [slice(o, o + n * s, s) for o, n, s in zip(offsets, sizes, strides, strict=True)]
    result = array[tuple(slices)] if slices else array
    if sizes and list(result.shape) != sizes:
        raise op.error("reaches outside its tensor")
    return result


def _position(op: Operation, array: Array, indices: Sequence[Array]) -> tuple[int, ...]:
    position = tuple(map(int, indices))
    if not all(0 <= index < size for index, size in zip(position, array.shape, strict=True)):
        raise op.error(f"reaches {position}, which is outside the shape {array.shape}")
    return position


@implements("memref.alloc", "memref.alloca", "tensor.empty")
def _allocate(_: Frame, op: Operation, *sizes: Array) -> Array:
    return zeros(op, op.result, sizes)


@implements("memref.dealloc")
def _deallocate(_: Frame, op: Operation, memref: Array) -> None:
    memref.reshape(-1).view(np.uint8)[:] = 0xA5  # A later read should show.


@implements("memref.load", "tensor.extract")
def _load(_: Frame, op: Operation, array: Array, *indices: Array) -> Array:
    return np.array(array[_position(op, array, indices)])


@implements("memref.store")
def _store(_: Frame, op: Operation, value: Array, memref: Array, *indices: Array) -> None:
    memref[_position(op, memref, indices)] = value


@implements("memref.copy", "iree.store_output")
def _copy_into(_: Frame, op: Operation, source: Array, target: Array) -> None:
    target[...] = source.reshape(target.shape)


@implements("bufferization.to_tensor", "bufferization.to_buffer", "iree.load_input")
def _copy(_: Frame, op: Operation, array: Array) -> Array:
    return np.array(array)


@implements("memref.assume_alignment", "memref.cast", "tensor.cast")
def _cast(_: Frame, op: Operation, array: Array) -> Array:
    return array


@implements("memref.dim", "tensor.dim")
def _dimension(_: Frame, op: Operation, array: Array, axis: Array) -> Array:
    return np.array(array.shape[int(axis)], np.int64)


@implements("memref.rank")
def _rank(_: Frame, op: Operation, array: Array) -> Array:
    return np.array(array.ndim, np.int64)


@implements("memref.reshape")
def _reshape(_: Frame, op: Operation, array: Array, shape: Array) -> Array:
    return array.reshape(shape.tolist())


@implements("tensor.insert")
def _insert(_: Frame, op: Operation, element: Array, array: Array, *indices: Array) -> Array:
    result = np.array(array)
    result[_position(op, array, indices)] = element
    return result


@implements("tensor.extract_slice")
def extract_slice(frame: Frame, op: Operation, array: Array, *_: Any) -> Array:
    part, shape = np.array(view(frame, op, array)), ranked_shape(op, op.result)
    # The result's type may drop dimensions of size 1. A dynamic size is never dropped.
    if len(shape) < part.ndim:
        dynamic = (
            n
            for n, size in zip(part.shape, window(op).sizes, strict=True)
            if isinstance(size, Value)
        )
        return part.reshape([next(dynamic) if size is None else size for size in shape])
    return part
