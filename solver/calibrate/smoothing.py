"""SmoothQuant: dividing an input's large channels down, and multiplying their weights up."""

from collections.abc import Iterator

import ml_dtypes
import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.calibrate.observers import Channels
from quantsat.solver.targets import Format

_STRENGTHS = (0.3, 0.5, 0.7, 0.85)
_LEAST_EXTENT = 0.1  # Of the mean, so that no channel is scaled up without end.
_CEILINGS = (0.5, 0.9, 0.98)
# The largest of a block of ordinary inputs has about this many times their mean power.
_USUAL_BLOCK = 64
_PEAK_POWER, _PEAK_POWER_OF_A_ROW = 6, 16


def smoothings(input_extents: Array, column_extents: Array) -> Iterator[Array]:
    """Divisors worth trying. No one strength suits every layer."""
    inputs, columns = (
        np.maximum(extents, _LEAST_EXTENT * extents.mean() + 1e-30)
        for extents in (input_extents, column_extents)
    )
    tried = [inputs**strength / columns ** (1 - strength) for strength in _STRENGTHS]
    tried += [np.maximum(inputs, np.quantile(inputs, share)) ** 0.75 for share in _CEILINGS]
    for divisors in [np.ones_like(inputs), *tried]:
        yield 1 / reciprocals(divisors / np.median(divisors))


def reciprocals(divisors: Array) -> Array:
    """What the model multiplies by. It stores them as bfloat16, so they are exact in that."""
    return (1 / divisors).astype(ml_dtypes.bfloat16).astype(np.float32)


def input_error(
    channels: Channels,
    column_powers: Array,
    format: Format,
    smoothing: Array | None = None,
    *,
    is_by_row: bool = False,
) -> float:
    """The error in a layer's output from rounding its input with a scale taken at run time.

    A convolution's rows overlap, so it is not scaled by row but image by image.
    """
    divisors = np.ones_like(column_powers) if smoothing is None else smoothing.astype(np.float64)
    if format.scale_from == "runtime-blocks":
        blocks = np.array_split(channels.power, -(-len(channels.power) // _USUAL_BLOCK))
        peaks = [np.full(len(each), each.max() + _PEAK_POWER * each.mean()) for each in blocks]
        width = 2 * np.sqrt(np.concatenate(peaks))
    elif format.scale_from == "runtime-rows" and is_by_row:
        powers = channels.power / np.square(divisors)
        width = 2 * np.sqrt(powers.max() + _PEAK_POWER_OF_A_ROW * powers.mean())
    elif format.symmetric:
        width = 2 * (channels.extents / divisors).max()
    else:
        width = (channels.high / divisors).max() - (channels.low / divisors).min()
    low, high = format.storage_range
    return float(np.square(width / (high - low) * divisors) @ column_powers / 12)
