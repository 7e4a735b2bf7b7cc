"""Products and convolutions on 8-bit integers, with 32-bit sums.

They are spelled out in plain ops. IREE leaves StableHLO's quantized types by channel in float, and
its integer convolution is slower than float, so a convolution becomes a product of patches.
"""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from quantsat.ir.core import Value
from quantsat.ir.dialects.windows import convolution
from quantsat.ir.interfaces import Linear
from quantsat.ir.interfaces.kinds import Window
from quantsat.ir.tensors import Array
from quantsat.ir.types import F32, I32, IntegerType, TensorType, element_type
from quantsat.solver.backends.iree.ops import Ops
from quantsat.solver.calibrate.smoothing import reciprocals
from quantsat.solver.encode.grid import Grid
from quantsat.solver.read.values import declared_shape
from quantsat.solver.targets import Format

_SMALLEST_STEP = 1e-30


class Scaling(NamedTuple):
    """How a layer's input becomes integers."""

    format: Format
    grid: Grid | None
    """None if it is found at run time."""
    divisors: Array | None


class _RowGrids(NamedTuple):
    """Along the first axis, integers stand for `step` x (integer - the format's least) + `low`."""

    step: Value
    low: Value


def tiles(window: Window) -> bool:
    """Whether the windows lie side by side, as a vision transformer's patches do."""
    return list(window.strides) == list(window.sizes) == window.spans


def integer_layer(
    ops: Ops, layer: Linear, scaling: Scaling, integers: Array, scales: Array
) -> Value:
    """`integers` are the weights, in their own shape, and `scales` those of their channels."""
    input, result = _channels_last(ops, layer), layer.op.result
    if scaling.divisors is not None:
        input = ops.binary("multiply", input, reciprocals(scaling.divisors), -1)
    grids = scaling.grid or _row_grids(ops, input, scaling.format)
    if window := layer.window:  # First, so that its zeros are rounded as all others are.
        input = ops.pad(input, [(0, 0), *window.pads(declared_shape(input)[1:-1]), (0, 0)])
    rows = _quantize(ops, input, grids, scaling.format)
    matrix = _as_matrix(layer, integers)
    positions = _positions(layer, declared_shape(rows))
    rows = _patches(ops, rows, layer.window, positions) if layer.window else rows
    rows = ops.reshape(rows, [math.prod(positions), layer.fan_in])
    type = TensorType((math.prod(positions), len(scales)), I32)
    sums = ops.reshape(
        ops.product(rows, ops.constant(matrix), (1, 0), type), [*positions, len(scales)]
    )

    totals = matrix.sum(0, dtype=np.int32)
    if isinstance(grids, Grid):
        sums = ops.binary("subtract", sums, totals * grids.zero_point, -1)
        values = ops.binary("multiply", ops.convert(sums, F32), scales * grids.scale, -1)
    else:
        sums = ops.binary("subtract", sums, totals * scaling.format.storage_range[0], -1)
        values = ops.binary("multiply", ops.convert(sums, F32), grids.step, 0)
        offsets = ops.binary("multiply", ops.broadcast(grids.low, values, 0), totals, -1)
        values = ops.binary("multiply", ops.binary("add", values, offsets), scales, -1)
    if layer.window:
        layout = convolution(layer.op).output
        ours = ["b", *map(str, range(len(layout) - 2)), "f"]
        values = ops.transpose(values, [ours.index(name) for name in layout])
    return ops.convert(ops.reshape(values, declared_shape(result)), element_type(result.type))


def _channels_last(ops: Ops, layer: Linear) -> Value:
    """In float32: [rows, channels], or for a convolution [batch, position..., channels]."""
    input, shape = ops.convert(layer.input, F32), declared_shape(layer.input)
    if layer.window:
        batch, channels, *spatial = layer.window.input_axes
        return ops.transpose(input, [batch, *spatial, channels])
    others = list(range(len(shape)))
    channels = others.pop(layer.channel_axis)
    moved = ops.transpose(input, [*others, channels])
    return ops.reshape(moved, [math.prod(shape) // layer.fan_in, layer.fan_in])


def _row_grids(ops: Ops, input: Value, format: Format) -> _RowGrids:
    first, last = format.storage_range
    if format.symmetric:
        high = ops.extreme("maximum", ops.add("abs", [input], input.type))
        low = ops.add("negate", [high], high.type)
    else:
        low, high = ops.extreme("minimum", input), ops.extreme("maximum", input)
    step = ops.binary("multiply", ops.binary("subtract", high, low), 1 / (last - first))
    return _RowGrids(ops.binary("maximum", step, _SMALLEST_STEP), low)


def _quantize(ops: Ops, input: Value, grids: Grid | _RowGrids, format: Format) -> Value:
    first, last = format.storage_range
    if isinstance(grids, Grid):
        steps = ops.binary("add", ops.binary("multiply", input, 1 / grids.scale), grids.zero_point)
        steps = ops.clamped(steps, first, last)
    else:
        inverse = ops.binary("divide", ops.broadcast(1.0, grids.step), grids.step)
        steps = ops.binary("multiply", ops.binary("subtract", input, grids.low, 0), inverse, 0)
        steps = ops.binary("add", steps, first)
    return ops.convert(ops.rounded(steps), IntegerType(8))


def _positions(layer: Linear, padded: tuple[int, ...]) -> list[int]:
    """The sizes of the result's axes before its channels."""
    if (window := layer.window) is None:
        return [padded[0]]
    moves = zip(padded[1:-1], window.spans, window.strides, strict=True)
    return [padded[0], *((size - span) // stride + 1 for size, span, stride in moves)]


def _patches(ops: Ops, padded: Value, window: Window, positions: list[int]) -> Value:
    """For each position, its window's elements: offset by offset, and in each the channels."""
    (batch, *counts), channels = positions, declared_shape(padded)[-1]

    def part(spatial: Iterable[range]) -> Value:
        return ops.slice(padded, [range(batch), *spatial, range(channels)])

    if tiles(window):
        pairs = list(zip(counts, window.sizes, strict=True))
        used = part(range(count * size) for count, size in pairs)
        split = ops.reshape(used, [batch, *itertools.chain(*pairs), channels])
        end = 2 * len(pairs) + 1
        return ops.transpose(split, [0, *range(1, end, 2), *range(2, end, 2), end])
    moves = list(zip(counts, window.strides, window.dilations, strict=True))
    slices = [
        part(
            range(at * dilation, at * dilation + (count - 1) * stride + 1, stride)
            for at, (count, stride, dilation) in zip(offset, moves, strict=True)
        )
        for offset in np.ndindex(window.sizes)
    ]
    return ops.concatenate(slices)


def _as_matrix(layer: Linear, integers: Array) -> Array:
    """[fan-in, channels], with its rows in the order of a patch."""
    moved = np.moveaxis(integers, layer.axis, -1)
    channel, *spatial = layer.window.weight_axes if layer.window else (0,)
    return np.ascontiguousarray(moved.transpose(*spatial, channel, -1)).reshape(layer.fan_in, -1)
