"""StableHLO's elementwise ops, data movement, reductions and products."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from quantsat.ir.core import Operation
from quantsat.ir.dialects import stablehlo
from quantsat.ir.dialects.shapes import ranked_shape
from quantsat.ir.interpreter.machine import Frame, implements
from quantsat.ir.interpreter.numbers import divide_toward_zero, expressed_operands, stored
from quantsat.ir.tensors import Array
from quantsat.ir.types import I1, element_type

_SAME_NAME = "abs add atan2 cbrt ceil floor imag log maximum minimum multiply power real sign \
    sqrt subtract tan tanh"
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _SAME_NAME.split()},
    "and": np.bitwise_and,
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
    "complex": lambda real, imaginary: real + 1j * imaginary,
    "cosine": np.cos,
    "divide": lambda a, b: divide_toward_zero(a, b) if a.dtype.kind in "iu" else a / b,
    "exponential": np.exp,
    "exponential_minus_one": np.expm1,
    "is_finite": np.isfinite,
    "log_plus_one": np.log1p,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "negate": np.negative,
    "not": np.invert,
    "or": np.bitwise_or,
    "remainder": np.fmod,
    "round_nearest_even": np.rint,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "select": np.where,
    "shift_left": np.left_shift,
    "shift_right_arithmetic": np.right_shift,
    "sine": np.sin,
    "uniform_dequantize": np.asarray,
    "uniform_quantize": np.asarray,
    "xor": np.bitwise_xor,
}
_COMPARISONS = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


@implements(*(f"stablehlo.{name}" for name in _ELEMENTWISE))
def _elementwise(_: Frame, op: Operation, *operands: Array) -> Array:
    function = _ELEMENTWISE[op.name.removeprefix("stablehlo.")]
    return stored(function(*expressed_operands(op, operands)), op.result.type)


@implements("stablehlo.convert")
def _convert(_: Frame, op: Operation, *operands: Array) -> Array:
    (value,) = expressed_operands(op, operands)
    return stored(value != 0 if element_type(op.result.type) == I1 else value, op.result.type)


@implements("stablehlo.compare")
def _compare(_: Frame, op: Operation, *operands: Array) -> Array:
    if not (direction := re.search("|".join(_COMPARISONS), op.read("comparison_direction", str))):
        raise op.error("has an unknown 'comparison_direction'")
    return np.asarray(_COMPARISONS[direction[0]](*expressed_operands(op, operands)))


@implements("stablehlo.reshape")
def _reshape(_: Frame, op: Operation, value: Array) -> Array:
    return value.reshape([-1 if size is None else size for size in ranked_shape(op, op.result)])


@implements("stablehlo.transpose")
def _transpose(_: Frame, op: Operation, value: Array) -> Array:
    return value.transpose(stablehlo.permutation(op))


@implements("stablehlo.broadcast", "stablehlo.broadcast_in_dim")
def _broadcast(_: Frame, op: Operation, value: Array) -> Array:
    axes, shape = stablehlo.broadcast_dimensions(op), ranked_shape(op, op.result)
    added = [axis for axis in range(len(shape)) if axis not in axes]
    aligned = np.expand_dims(value.transpose(np.argsort(axes)), added)
    sizes = [own if size is None else size for own, size in zip(aligned.shape, shape, strict=True)]
    return np.broadcast_to(aligned, sizes)


@implements("stablehlo.reverse")
def _reverse(_: Frame, op: Operation, value: Array) -> Array:
    return np.asarray(np.flip(value, tuple(stablehlo.reversed_dimensions(op))))


@implements("stablehlo.slice")
def _slice(_: Frame, op: Operation, value: Array) -> Array:
    return np.asarray(value[np.ix_(*stablehlo.slices(op))])


@implements("stablehlo.concatenate")
def _concatenate(_: Frame, op: Operation, *values: Array) -> Array:
    return np.concatenate(values, stablehlo.concatenated_dimension(op))


@implements("stablehlo.pad")
def _pad(_: Frame, op: Operation, value: Array, filler: Array) -> Array:
    for axis, (low, high, interior) in enumerate(stablehlo.paddings(op)):
        rows = np.moveaxis(value, axis, 0)
        size = low + len(rows) + max(len(rows) - 1, 0) * interior + high
        padded = np.full((size, *rows.shape[1:]), filler)
        places = low + np.arange(len(rows)) * (interior + 1)
        kept = (places >= 0) & (places < size)
        padded[places[kept]] = rows[kept]
        value = np.moveaxis(padded, 0, axis)
    return value


@implements("stablehlo.dynamic_slice")
def _dynamic_slice(_: Frame, op: Operation, value: Array, *starts: Array) -> Array:
    slices = []
    for start, size, whole in zip(starts, stablehlo.slice_sizes(op), value.shape, strict=True):
        first = min(max(int(start), 0), whole - size)
        slices.append(slice(first, first + size))
    return np.asarray(value[tuple(slices)])


@implements("stablehlo.gather")
def _gather(_: Frame, op: Operation, value: Array, indices: Array) -> Array:
    layout = stablehlo.gather(op)
    sizes = {to: indices.shape[axis] for axis, to in layout.batch.items()}
    sizes |= {to: layout.sizes[axis] for axis, to in layout.offsets.items()}
    result = np.empty([sizes[axis] for axis in range(len(sizes))], value.dtype)
    for index in np.ndindex(result.shape):
        batch = {axis: index[to] for axis, to in layout.batch.items()}
        vector = np.ravel(indices[tuple(batch.get(i, slice(None)) for i in range(indices.ndim))])
        source = [0] * value.ndim
        for axis, start in zip(layout.starts, vector.tolist(), strict=True):
            source[axis] = min(max(start, 0), value.shape[axis] - layout.sizes[axis])
        for axis, along in layout.batching.items():
            source[axis] = batch[along]
        for axis, to in layout.offsets.items():
            source[axis] += index[to]
        result[index] = value[tuple(source)]
    return result


@implements("stablehlo.reduce")
def _reduce(frame: Frame, op: Operation, *operands: Array) -> list[Array]:
    axes, count = stablehlo.reduced_dimensions(op), len(op.results)
    inputs = [np.moveaxis(value, axes, range(-len(axes), 0)) for value in operands[:count]]
    shape, kept = inputs[0].shape, inputs[0].ndim - len(axes)
    results = [np.full(shape[:kept], initial) for initial in operands[count:]]
    for index in np.ndindex(shape):
        arguments = [np.array(each[index[: each.ndim]]) for each in (*results, *inputs)]
        for result, value in zip(results, frame.run_region(op.regions[0], arguments), strict=True):
            result[index[:kept]] = value
    return results


@implements("stablehlo.dot", "stablehlo.dot_general")
def _product(_: Frame, op: Operation, *operands: Array) -> Array:
    (left, right), dimensions = expressed_operands(op, operands), stablehlo.product(op)
    paired = {of_right: of_left for of_left, of_right in dimensions.batch + dimensions.contracted}
    right_labels = [paired.get(axis, left.ndim + axis) for axis in range(right.ndim)]
    labels = [axis for axis, _ in dimensions.batch] + dimensions.left_free
    labels += [right_labels[axis] for axis in dimensions.right_free]
    wide = np.int64 if left.dtype.kind in "biu" else np.result_type(left, np.float64)
    result = np.einsum(
        left.astype(wide), range(left.ndim), right.astype(wide), right_labels, labels
    )
    return stored(result, op.result.type)
