"""The scales of weights, chosen by least error.

Weights are a matrix [groups, channels, fan_in], and scales are [groups, channels, blocks].
`importance`, [groups, fan_in], weighs each column's squared error.
"""

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.targets import Format

_CHUNK = 1 << 16  # Elements that stay in the processor's cache while each cut is tried.
_SMALLEST_SCALE = 1e-30
# Compensation widens what is left to round, so it clips more than plain rounding would.
_CLIPPING_WEIGHT = 2.0


def choose_scales(matrix: Array, importance: Array, format: Format, blocks: int) -> Array:
    by_block = matrix.reshape(*matrix.shape[:2], blocks, -1)
    low, high = format.storage_range
    full = np.maximum(by_block.max(3) / high, by_block.min(3) / low)
    if format.granularity == "tensor":
        full[:] = full.max()
    # A dead channel's scale is free, but its bias's scale follows from it and must stay fine.
    alive = full > _SMALLEST_SCALE
    full[~alive] = full[alive].min() if alive.any() else 2.0**-20
    if format.bits > 6 or format.granularity == "tensor":
        return np.asarray(full)
    tried = full * _cuts(format)[:, None, None, None]
    best = _errors(matrix, importance, format, tried).argmin(0, keepdims=True)
    return np.asarray(np.take_along_axis(tried, best, 0)[0])


def rounding_error(matrix: Array, importance: Array, format: Format, scales: Array) -> float:
    return float(_errors(matrix, importance, format, scales[None]).sum())


def as_stored(scales: Array, format: Format, *, is_short: bool) -> Array:
    """Short scales are rounded up to bfloat16, which has float32's range and is 0.8% coarser."""
    if not is_short or format.block_size:
        return scales
    bits = (scales.astype(np.float32).view(np.uint32) + np.uint32(0xFFFF)) >> 16
    return np.asarray(bits << 16).view(np.float32)


def _cuts(format: Format) -> Array:
    """The shares of the full range that are worth trying. The fewer the bits, the more."""
    deepest = 0.75 if format.block_size else {6: 0.7, 5: 0.55, 4: 0.4}.get(format.bits, 0.3)
    return np.geomspace(1, deepest, 4 if format.block_size else 10 - format.bits, dtype=np.float32)


def _errors(matrix: Array, importance: Array, format: Format, tried: Array) -> Array:
    """The error of each block under each of several sets of scales, in the shape of `tried`."""
    groups, channels, fan_in = matrix.shape
    weighing = importance.reshape(groups, 1, tried.shape[3], -1)
    errors = np.empty(tried.shape)
    step = max(_CHUNK // (groups * fan_in), 1)
    for start in range(0, channels, step):
        chunk = np.s_[:, start : start + step]
        rows = np.ascontiguousarray(matrix[chunk]).reshape(groups, -1, *weighing.shape[2:])
        for scales, found in zip(tried, errors, strict=True):
            in_steps = _squared_errors(rows / scales[chunk][..., None], format)
            found[chunk] = np.vecdot(in_steps, weighing) * np.square(scales[chunk], dtype=float)
    return errors


def _squared_errors(exact: Array, format: Format) -> Array:
    errors: Array = np.rint(exact)
    errors.clip(*format.storage_range, out=errors)
    errors -= exact
    errors *= errors
    # Errors past half a step come from clipping.
    errors += (_CLIPPING_WEIGHT - 1) * np.maximum(errors - 0.25, 0)
    return errors
