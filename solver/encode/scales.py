"""The scales of weights, chosen by least error."""

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.targets import Format

_CHUNK = 1 << 16  # Elements that stay in the processor's cache while each cut is tried.
_SMALLEST_SCALE = 1e-30
# Compensation widens what is left to round, so it clips more than plain rounding would.
_CLIPPING_WEIGHT = 2.0


def choose_scales(
    matrix: Array, importance: Array, format: Format, blocks: int
) -> tuple[Array, float]:
    """Scales of shape [groups, channels, blocks] for a weight matrix, and the error they leave.

    `importance`, of shape [groups, field], weighs each column's squared error.
    """
    groups, channels, field = matrix.shape
    rows = matrix.reshape(groups * channels, blocks, field // blocks)
    low, high = format.storage_range
    full = np.maximum(rows.max(2) / high, rows.min(2) / low)
    if format.granularity == "tensor":
        full[:] = full.max()
    # A dead channel's scale is free, but its bias's scale follows from it and must stay fine.
    alive = full > _SMALLEST_SCALE
    full[~alive] = full[alive].min() if alive.any() else 2.0**-20
    cuts = _cuts(format)
    weighing = importance.reshape(groups, blocks, -1)
    scales, total = np.empty_like(full), 0.0
    step = max(_CHUNK // field, 1)
    for start in range(0, len(rows), step):
        chunk = slice(start, start + step)
        weights = weighing[np.arange(len(rows))[chunk] // channels] if groups > 1 else weighing
        tried = full[chunk] * cuts[:, None, None]
        errors = np.stack([_error(rows[chunk], each, weights, low, high) for each in tried])
        best = errors.argmin(0)[None]
        scales[chunk] = np.take_along_axis(tried, best, 0)[0]
        total += float(np.take_along_axis(errors, best, 0).sum())
    return scales.reshape(groups, channels, blocks), total


def rounded_up_to_bfloat16(scales: Array) -> Array:
    """Half the bytes of float32, with all its range, and no scale more than 0.8% coarser."""
    bits = (scales.astype(np.float32).view(np.uint32) + np.uint32(0xFFFF)) >> 16
    return np.asarray(bits << 16).view(np.float32)


def _cuts(format: Format) -> Array:
    """The shares of the full range that are worth trying. The fewer the bits, the more."""
    if format.bits > 6 or format.granularity == "tensor":
        return np.ones(1, np.float32)
    deepest = 0.75 if format.block_size else {6: 0.7, 5: 0.55, 4: 0.4}.get(format.bits, 0.3)
    return np.geomspace(1, deepest, 4 if format.block_size else 10 - format.bits, dtype=np.float32)


def _error(rows: Array, scales: Array, weights: Array, low: int, high: int) -> Array:
    exact = rows / scales[:, :, None]
    error = np.rint(exact)
    np.clip(error, low, high, out=error)
    error -= exact
    error *= error
    # Errors past half a step come from clipping.
    error += (_CLIPPING_WEIGHT - 1) * np.maximum(error - 0.25, 0)
    return np.asarray(np.vecdot(error, weights) * np.square(scales, dtype=np.float64))
