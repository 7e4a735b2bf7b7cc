"""The scales of weights, chosen by least error.

Weights are a matrix [groups, channels, fan_in], and scales are [groups, channels, blocks].
`importance`, [groups, fan_in], weighs each column's squared error.
"""

from typing import NamedTuple

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.encode.pairs import largest_pair
from quantsat.solver.targets import Format

_CHUNK = 1 << 16  # Elements that stay in the processor's cache while each cut is tried.
_SMALLEST_SCALE = 1e-30
# Compensation widens what is left to round, so it clips more than plain rounding would.
_CLIPPING_WEIGHT = 2.0


class Grids(NamedTuple):
    scales: Array
    zero_points: Array | None = None


def choose_grids(
    matrix: Array, importance: Array, format: Format, blocks: int, *, is_short: bool
) -> Grids:
    if format.zero_points:
        matrix, importance = (in_whole_blocks(each, format) for each in (matrix, importance))
        return _with_zero_points(matrix, importance, format)
    return Grids(
        as_stored(_symmetric(matrix, importance, format, blocks), format, is_short=is_short)
    )


def in_whole_blocks(array: Array, format: Format) -> Array:
    """With zeros after the end of its last axis, where a format's last block may be short."""
    missing = -array.shape[-1] % (format.block_size or 1) if format.decoding else 0
    return np.pad(array, [*[(0, 0)] * (array.ndim - 1), (0, missing)]) if missing else array


def _with_zero_points(matrix: Array, importance: Array, format: Format) -> Grids:
    by_block = matrix.reshape(*matrix.shape[:2], -1, format.block_size or 1)
    low, high = format.storage_range
    least, most = by_block.min(3, initial=0), by_block.max(3, initial=0)
    scales = (
        np.maximum((most - least) / (high - low), _SMALLEST_SCALE)
        * _cuts(format)[:, None, None, None]
    )
    zero_points = np.rint((low + high - (least + most) / scales) / 2).clip(low, high)
    if len(scales) == 1:
        return Grids(scales[0], zero_points[0].astype(np.int8))
    best = _errors(matrix, importance, format, Grids(scales, zero_points)).argmin(0, keepdims=True)
    scales, zero_points = (np.take_along_axis(e, best, 0)[0] for e in (scales, zero_points))
    return Grids(scales, zero_points.astype(np.int8))


def _symmetric(matrix: Array, importance: Array, format: Format, blocks: int) -> Array:
    by_block = matrix.reshape(*matrix.shape[:2], blocks, -1)
    low, high = format.storage_range
    full = np.maximum(by_block.max(3) / high, by_block.min(3) / low)
    if format.pair_limit:
        full = np.maximum(full, largest_pair(matrix) / format.pair_limit)
    if format.granularity == "tensor":
        full[:] = full.max()
    # A dead channel's scale is free, but its bias's scale follows from it and must stay fine.
    alive = full > _SMALLEST_SCALE
    full[~alive] = full[alive].min() if alive.any() else 2.0**-20
    if format.bits > 6 or format.granularity == "tensor":
        return np.asarray(full)
    tried = full * _cuts(format)[:, None, None, None]
    best = _errors(matrix, importance, format, Grids(tried)).argmin(0, keepdims=True)
    return np.asarray(np.take_along_axis(tried, best, 0)[0])


def rounding_error(matrix: Array, importance: Array, format: Format, grids: Grids) -> float:
    scales, zero_points = grids
    tried = Grids(scales[None], None if zero_points is None else zero_points[None])
    matrix, importance = (in_whole_blocks(each, format) for each in (matrix, importance))
    return float(_errors(matrix, importance, format, tried).sum())


def as_stored(scales: Array, format: Format, *, is_short: bool) -> Array:
    """Short scales are rounded up to bfloat16, which has float32's range and is 0.8% coarser."""
    if not is_short or format.block_size:
        return scales
    bits = (scales.astype(np.float32).view(np.uint32) + np.uint32(0xFFFF)) >> 16
    return np.asarray(bits << 16).view(np.float32)


def _cuts(format: Format) -> Array:
    """The shares of the full range that are worth trying. The fewer the bits, the more."""
    if format.zero_points:
        cuts = {2: (0.75, 0.6, 0.45), 4: (1, 0.95, 0.9, 0.85)}.get(format.bits, (1,))
        return np.array(cuts, np.float32)
    deepest = 0.75 if format.block_size else {6: 0.7, 5: 0.55, 4: 0.4}.get(format.bits, 0.3)
    return np.geomspace(1, deepest, 4 if format.block_size else 10 - format.bits, dtype=np.float32)


def _errors(matrix: Array, importance: Array, format: Format, tried: Grids) -> Array:
    """The error of each block under each of several sets of grids, in the shape of their scales."""
    groups, channels, fan_in = matrix.shape
    weighing = importance.reshape(groups, 1, tried.scales.shape[3], -1)
    errors = np.empty(tried.scales.shape)
    step = max(_CHUNK // (groups * fan_in), 1)
    for start in range(0, channels, step):
        chunk = np.s_[:, start : start + step]
        rows = np.ascontiguousarray(matrix[chunk]).reshape(groups, -1, *weighing.shape[2:])
        for index, scales in enumerate(tried.scales):
            exact = rows / scales[chunk][..., None]
            if tried.zero_points is not None:
                exact += tried.zero_points[index][chunk][..., None]
            in_steps = np.vecdot(_squared_errors(exact, format), weighing)
            errors[index][chunk] = in_steps * np.square(scales[chunk], dtype=float)
    return errors


def _squared_errors(exact: Array, format: Format) -> Array:
    errors: Array = np.rint(exact)
    errors.clip(*format.storage_range, out=errors)
    errors -= exact
    errors *= errors
    # Errors past half a step come from clipping.
    errors += (_CLIPPING_WEIGHT - 1) * np.maximum(errors - 0.25, 0)
    return errors
