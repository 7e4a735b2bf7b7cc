"""One weight tensor in one format: its type, its integers and the correction of its bias."""

from dataclasses import dataclass, replace

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.ir.types import FloatType, QuantizedType, element_type
from quantsat.solver.cache import Arrays
from quantsat.solver.encode.grid import quantized_type
from quantsat.solver.encode.rounding import round_compensated
from quantsat.solver.encode.scales import choose_scales, rounded_up_to_bfloat16
from quantsat.solver.prepare.weights import Weight
from quantsat.solver.targets import Format

_ELEMENTS_TO_ESTIMATE_FROM = 1 << 16
_FEWEST_ROWS_TO_ESTIMATE_FROM = 32


@dataclass(frozen=True)
class Encoding:
    """How to encode a weight, apart from its format."""

    factors: Arrays
    """From `factorize`. With none, each weight is rounded to the nearest."""
    smoothing: Array | None = None
    """What each input is divided by, and so each column of weights multiplied by."""
    least_scales: Array | None = None
    """For each channel, the finest scale at which its bias still fits."""
    short_scales: bool = False
    """Whether scales will be stored as bfloat16."""


def encode(weight: Weight, format: Format, encoding: Encoding) -> Arrays:
    """The `scales` and `integers` as matrices, and the `bias_shift` that undoes the mean error."""
    matrix = weight.matrix()
    smoothed, importance = _smoothed(matrix, encoding)
    scales, _ = choose_scales(smoothed, importance, format, weight.blocks(format))
    if encoding.least_scales is not None:
        least = encoding.least_scales.reshape(*scales.shape[:2], 1).astype(np.float32)
        scales = np.maximum(scales, least.max() if format.granularity == "tensor" else least)
    if encoding.short_scales:
        scales = rounded_up_to_bfloat16(scales)
    steps = _steps(scales, matrix.shape, encoding.smoothing)
    if encoding.factors and weight.has_one_layer:
        integers = round_compensated(matrix, steps, format.storage_range, encoding.factors)
    else:
        nearest = matrix / steps
        integers = (
            np.rint(nearest, out=nearest).clip(*format.storage_range, out=nearest).astype(np.int8)
        )
    encoded = {"scales": scales, "integers": weight.from_matrix(integers)}
    if encoding.factors and weight.layer and weight.layer.bias and weight.has_one_layer:
        mean = encoding.factors["mean"].reshape(len(matrix), -1, 1)
        encoded["bias_shift"] = ((matrix - integers * steps) @ mean).reshape(-1)
    return encoded


def decode(weight: Weight, encoded: Arrays) -> Array:
    """The real values of an encoding without smoothing, in the weight's own shape and type."""
    shape = (*encoded["scales"].shape[:2], weight.array.size // weight.channels)
    steps = weight.from_matrix(_steps(encoded["scales"], shape, None))
    return np.asarray(encoded["integers"] * steps, weight.array.dtype)


def estimate_error(weight: Weight, matrix: Array, format: Format, encoding: Encoding) -> float:
    """The error that a format leaves in the layer's output, from a share of its channels."""
    channels = matrix.shape[1]
    wanted = max(
        _ELEMENTS_TO_ESTIMATE_FROM * channels // matrix.size, _FEWEST_ROWS_TO_ESTIMATE_FROM
    )
    sample = matrix[:, :: max(channels // wanted, 1)]
    if format.granularity == "tensor":
        sample = matrix
    smoothed, importance = _smoothed(sample, encoding)
    if format.encoding == "float":
        errors = np.square(smoothed - smoothed.astype(np.float16), dtype=np.float64)
        plain = encoding.factors.get("power", importance).reshape(importance.shape)
        error = float((errors.sum(1) * plain).sum())
    else:
        _, error = choose_scales(smoothed, importance, format, weight.blocks(format))
    return float(error * channels / sample.shape[1])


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


def _smoothed(matrix: Array, encoding: Encoding) -> tuple[Array, Array]:
    groups, _, field = matrix.shape
    importance = encoding.factors.get("importance", np.ones(groups * field, np.float32))
    importance = importance.reshape(groups, field)
    if encoding.smoothing is None:
        return matrix, importance
    return matrix * encoding.smoothing, importance / np.square(encoding.smoothing)


def _steps(scales: Array, shape: tuple[int, ...], smoothing: Array | None) -> Array:
    """What one integer stands for at each position of the weights as they came."""
    blocks = scales.shape[2]
    steps = scales.repeat(shape[2] // blocks, 2) if blocks > 1 else np.broadcast_to(scales, shape)
    return steps if smoothing is None else steps / smoothing
