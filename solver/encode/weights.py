"""One weight tensor in one format: its type, its integers and the correction of its bias."""

from dataclasses import dataclass, replace

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.ir.types import FloatType, QuantizedType, element_type
from quantsat.solver.calibrate.hessian import Hessian
from quantsat.solver.encode.gptq import gptq
from quantsat.solver.encode.grid import quantized_type
from quantsat.solver.encode.scales import as_stored, choose_scales
from quantsat.solver.read.weights import Weight
from quantsat.solver.targets import Format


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


def encode(
    weight: Weight, format: Format, hessian: Hessian | None, settings: Settings
) -> EncodedWeight:
    """Without hessian, each weight is rounded to the nearest."""
    matrix = weight.matrix()
    scales = _scales(weight, matrix, format, hessian, settings)
    steps = _steps(scales, matrix.shape, by_column(weight, settings.smoothing))
    bias_shift = None
    if hessian and weight.has_one_layer:
        integers, mean_errors = gptq(matrix, steps, format.storage_range, hessian)
        bias_shift = mean_errors if weight.layer and weight.layer.bias else None
    else:
        nearest = matrix / steps
        np.rint(nearest, out=nearest).clip(*format.storage_range, out=nearest)
        integers = nearest.astype(np.int8)
    return EncodedWeight(scales, weight.from_matrix(integers), bias_shift)


def decode(weight: Weight, encoded: EncodedWeight) -> Array:
    """The real values of an encoding without smoothing, in the weight's own shape and type."""
    integers = weight.to_matrix(encoded.integers)
    values = integers * _steps(encoded.scales, integers.shape, None)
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


def _scales(
    weight: Weight, matrix: Array, format: Format, hessian: Hessian | None, settings: Settings
) -> Array:
    matrix, importance = smoothed(
        matrix, importance_of(matrix, hessian), by_column(weight, settings.smoothing)
    )
    scales = choose_scales(matrix, importance, format, weight.blocks(format))
    if settings.least_scales is not None:
        least = settings.least_scales.reshape(*scales.shape[:2], 1).astype(np.float32)
        scales = np.maximum(scales, least.max() if format.granularity == "tensor" else least)
    return as_stored(scales, format, is_short=settings.short_scales)


def _steps(scales: Array, shape: tuple[int, ...], smoothing: Array | None) -> Array:
    """What one integer stands for at each position of the weights as they came."""
    blocks = scales.shape[2]
    steps = scales.repeat(shape[2] // blocks, 2) if blocks > 1 else np.broadcast_to(scales, shape)
    return steps if smoothing is None else steps / smoothing
