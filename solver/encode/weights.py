"""One weight tensor in one format: its type, its integers and the correction of its bias."""

from dataclasses import dataclass, replace

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.ir.types import FloatType, QuantizedType, element_type
from quantsat.solver.calibrate.hessian import Hessian
from quantsat.solver.encode.balance import balancing_divisors
from quantsat.solver.encode.gptq import gptq
from quantsat.solver.encode.grid import quantized_type
from quantsat.solver.encode.pairs import limit_pairs
from quantsat.solver.encode.scales import Grids, as_stored, choose_grids
from quantsat.solver.read.weights import Weight
from quantsat.solver.targets import Format

_MOST_AT_ONCE = 1 << 24


@dataclass(frozen=True)
class Settings:
    """How to encode a weight, apart from its format."""

    smoothing: Array | None
    """What each input channel is divided by, and so its columns of weights multiplied by."""
    least_scales: Array | None
    """For each channel, the finest scale at which its bias still fits."""
    short_scales: bool
    """Whether scales by channel will be stored as bfloat16."""


@dataclass(frozen=True)
class EncodedWeight:
    scales: Array
    """[groups, channels, blocks]"""
    integers: Array
    """In the weight's own shape."""
    bias_shift: Array | None
    """What undoes the mean error in each output channel, if the layer has a bias to add it to."""
    zero_points: Array | None = None
    """In the shape of the scales."""
    divisors: Array | None = None
    """What the layer's input must be divided by, if the encoding chose that itself."""


def encode(
    weight: Weight, format: Format, hessian: Hessian | None, settings: Settings
) -> EncodedWeight:
    """Without hessian, each weight is rounded to the nearest."""
    matrix = weight.matrix()
    divisors = balancing_divisors(weight, matrix, hessian)
    smoothing = by_column(weight, settings.smoothing if divisors is None else divisors)
    # A vocabulary's channels share nothing, and all at once would take six times their size.
    count = -(-matrix.size // _MOST_AT_ONCE) if format.decoding else 1
    parts = [
        _encode_rows(weight, rows, format, hessian, smoothing, settings)
        for rows in np.array_split(matrix, count, 1)
    ]
    zero_points = [each.zero_points for each in parts if each.zero_points is not None]
    shifts = [each.bias_shift for each in parts if each.bias_shift is not None]
    integers = np.concatenate([each.integers for each in parts], 1)
    if format.pair_limit:
        integers = limit_pairs(integers, format.pair_limit)
    return EncodedWeight(
        np.concatenate([each.scales for each in parts], 1),
        weight.from_matrix(integers),
        np.concatenate(shifts) if shifts else None,
        np.concatenate(zero_points, 1) if zero_points else None,
        divisors,
    )


def _encode_rows(
    weight: Weight,
    rows: Array,
    format: Format,
    hessian: Hessian | None,
    smoothing: Array | None,
    settings: Settings,
) -> EncodedWeight:
    """Some channels of a weight's matrix, whose integers stay a matrix."""
    scales, zero_points = _grids(weight, rows, format, hessian, smoothing, settings)
    steps = _spread(scales, rows.shape, format)
    steps = steps if smoothing is None else steps / smoothing
    if zero_points is not None:
        rows = rows + _spread(zero_points, rows.shape, format) * steps
    if hessian and weight.has_one_layer:
        integers, mean_errors = gptq(rows, steps, format.storage_range, hessian)
        bias_shift = mean_errors if weight.layer and weight.layer.bias else None
        return EncodedWeight(scales, integers, bias_shift, zero_points)
    nearest = rows / steps
    np.rint(nearest, out=nearest).clip(*format.storage_range, out=nearest)
    return EncodedWeight(scales, nearest.astype(np.int8), None, zero_points)


def decode(weight: Weight, format: Format, encoded: EncodedWeight) -> Array:
    """The real values of an encoding without smoothing, in the weight's own shape and type."""
    integers = weight.to_matrix(encoded.integers)
    values = integers.astype(np.float32)
    if encoded.zero_points is not None:
        values -= _spread(encoded.zero_points, integers.shape, format)
    values *= _spread(encoded.scales, integers.shape, format)
    if encoded.divisors is not None:
        values /= encoded.divisors
    return weight.from_matrix(values).astype(weight.array.dtype, copy=False)


def weight_type(weight: Weight, format: Format, scales: Array) -> QuantizedType:
    expressed = element_type(weight.value.type)
    assert isinstance(expressed, FloatType)
    type = quantized_type(format, expressed, [])
    axis, by_channel = weight.axis, scales.reshape(weight.channels, -1)
    if axis is None or format.granularity == "tensor":
        by_channel = by_channel[:1]
    elif format.block_size is None:
        type = replace(type, axis=axis)
    else:
        padding = (1,) * (weight.array.ndim - 2)
        by_channel = np.moveaxis(by_channel.reshape(by_channel.shape + padding), 0, axis)
        blocks = tuple(sorted({axis: 1, weight.block_axis: format.block_size}.items()))
        type = replace(type, blocks=blocks, scale_shape=by_channel.shape)
    listed = tuple(by_channel.ravel().tolist())
    return replace(type, scales=listed, zero_points=(0,) * len(listed))


def importance_of(matrix: Array, hessian: Hessian | None) -> Array:
    """What a unit of squared error costs in each column of each group."""
    shape = len(matrix), matrix.shape[2]
    return hessian.importance.reshape(shape) if hessian else np.ones(shape, np.float32)


def by_column(weight: Weight, divisors: Array | None) -> Array | None:
    """One number for each input channel, as one for each column of the weights' matrix."""
    return (
        divisors[weight.layer.channels_by_column] if weight.layer and divisors is not None else None
    )


def smoothed(matrix: Array, importance: Array, smoothing: Array | None) -> tuple[Array, Array]:
    if smoothing is None:
        return matrix, importance
    return matrix * smoothing, importance / np.square(smoothing)


def _grids(
    weight: Weight,
    matrix: Array,
    format: Format,
    hessian: Hessian | None,
    smoothing: Array | None,
    settings: Settings,
) -> Grids:
    matrix, importance = smoothed(matrix, importance_of(matrix, hessian), smoothing)
    grids = choose_grids(
        matrix, importance, format, weight.blocks(format), is_short=settings.short_scales
    )
    if settings.least_scales is None:
        return grids
    least = settings.least_scales.reshape(*grids.scales.shape[:2], 1).astype(np.float32)
    scales = np.maximum(grids.scales, least.max() if format.granularity == "tensor" else least)
    return Grids(as_stored(scales, format, is_short=settings.short_scales))


def _spread(by_block: Array, shape: tuple[int, ...], format: Format) -> Array:
    """Each block's number at each position of the weights."""
    if (blocks := by_block.shape[2]) == 1:
        return np.broadcast_to(by_block, shape)
    size = format.block_size if format.decoding and format.block_size else shape[2] // blocks
    return by_block.repeat(size, 2)[:, :, : shape[2]]
