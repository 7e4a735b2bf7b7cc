"""How quantized constants are written in ONNX.

ONNX Runtime computes constant expressions as it loads a model, so whatever unpacks or scales a
weight costs memory, but no time at inference. `DequantizeLinear` runs every time.
"""

import ml_dtypes
import numpy as np

from quantsat.ir.core import Value
from quantsat.ir.formats.onnx.nodes import NodeBuilder
from quantsat.ir.tensors import Array, numpy_dtype
from quantsat.ir.types import QuantizedType

_FEWEST_SHORT_SCALES = 24


def short_floats(nodes: NodeBuilder, numbers: Array) -> Value:
    """A float32 constant, stored as bfloat16 if that loses nothing and saves bytes."""
    short = numbers.astype(ml_dtypes.bfloat16)
    if numbers.size >= _FEWEST_SHORT_SCALES and (short.astype(np.float32) == numbers).all():
        return nodes.cast(short, np.float32)
    return nodes.constant(numbers.astype(np.float32))


def broadcast_scales(type: QuantizedType, rank: int) -> Array:
    """A type's scales in a shape that multiplies its tensor. Not for blocks."""
    scales = np.array(type.scales, np.float32)
    return scales.reshape(() if type.axis is None else (-1,) + (1,) * (rank - 1 - type.axis))


def expanded(
    nodes: NodeBuilder, integers: Value, shape: tuple[int, ...], type: QuantizedType
) -> Value:
    """The real values of a symmetric constant."""
    values = nodes.cast(integers, np.float32)
    if not type.blocks:
        values = nodes.add("Mul", values, short_floats(nodes, broadcast_scales(type, len(shape))))
        return as_expressed(nodes, values, type)
    axis, size = max(type.blocks, key=lambda block: block[1])
    split = (*shape[:axis], shape[axis] // size, size, *shape[axis + 1 :])
    scales = np.expand_dims(np.array(type.scales, np.float32).reshape(type.scale_shape), axis + 1)
    values = nodes.add(
        "Mul", nodes.add("Reshape", values, np.array(split)), short_floats(nodes, scales)
    )
    return as_expressed(nodes, nodes.add("Reshape", values, np.array(shape)), type)


def as_expressed(nodes: NodeBuilder, values: Value, type: QuantizedType) -> Value:
    dtype = numpy_dtype(type.expressed)
    return values if dtype == np.float32 else nodes.cast(values, dtype)
