"""Error-compensated rounding (GPTQ): each weight's error is made up for by those not yet rounded.

A layer's output error is tr(E H Eᵀ), for weight errors E and input moments H. With H = L D Lᵀ and
L unit lower triangular, that is the sum over columns j of D_j (E L)_j². Going from the last column
to the first, each is rounded so that (E L)_j is no more than its own rounding error.
"""

import numpy as np
import scipy

from quantsat.ir.tensors import Array
from quantsat.solver.cache import Arrays

_DAMPING = 0.01
# Correlations that few rows show are partly chance, so they are trusted less.
_DAMPING_PER_SCARCITY = 0.3
# An input that was all but silent in calibration may not always be, so errors are not heaped on it.
_SILENT_POWER = 1.0
_PANEL = 64


def factorize(moments: Arrays, *, centred: bool) -> Arrays:
    """`order` and `lower` for `round_compensated`, and each input's `importance`: its D.

    Where a bias can absorb the mean error, only what is `centred` matters. The result is empty if
    the inputs were never seen to vary, or not finite.
    """
    mean, matrices = moments["mean"], moments["covariance"]
    if not centred:
        matrices = matrices + mean[:, :, None] * mean[:, None, :]
    powers = np.maximum(np.diagonal(matrices, axis1=1, axis2=2), 0)
    if not (np.isfinite(matrices).all() and powers.any()):
        return {}
    size = powers.shape[1]
    damping = _DAMPING + _DAMPING_PER_SCARCITY * size / int(moments["rows"])
    floor = _SILENT_POWER * (powers + 1e-4 * powers.mean()).mean(1, keepdims=True)
    # The strongest inputs come last, so they are rounded first, while the most others can help.
    order = np.argsort(powers, axis=1, kind="stable")
    lower = np.stack([each[at][:, at] for each, at in zip(matrices, order, strict=True)])
    diagonal = np.arange(size)
    lower[:, diagonal, diagonal] += np.take_along_axis(damping * (powers + floor), order, 1)
    try:
        lower = scipy.linalg.cholesky(lower, lower=True, overwrite_a=True, check_finite=False)
    except np.linalg.LinAlgError:
        return {}
    roots = lower[:, diagonal, diagonal]
    lower /= roots[:, None, :]
    importance = np.empty_like(roots)
    np.put_along_axis(importance, order, np.square(roots), 1)
    plain = powers + np.square(mean) * centred
    return {"order": order, "lower": lower, "importance": importance, "mean": mean, "power": plain}


def round_compensated(
    matrix: Array, steps: Array, bounds: tuple[int, int], factors: Arrays
) -> Array:
    """Round [groups, channels, field] weights to multiples of `steps`, which has their shape."""
    order, lower = factors["order"], factors["lower"]
    parts, size = order.shape
    part = np.arange(parts)[:, None]

    def by_column(array: Array) -> Array:
        return array.swapaxes(1, 2).reshape(parts, size, -1)[part, order]

    weights, steps = by_column(matrix), by_column(steps)
    errors, integers = np.empty_like(weights), np.empty(weights.shape, np.int8)
    for end in range(size, 0, -_PANEL):
        start = max(end - _PANEL, 0)
        # What earlier panels owe this one comes in a single product.
        targets = weights[:, start:end] + lower[:, end:, start:end].swapaxes(1, 2) @ errors[:, end:]
        panel = np.ascontiguousarray(lower[:, start:end, start:end].swapaxes(1, 2))
        for at in range(end - start - 1, -1, -1):
            column = start + at
            target = (panel[:, at, None, at + 1 :] @ errors[:, column + 1 : end])[:, 0]
            target += targets[:, at]
            target /= steps[:, column]
            np.rint(target, out=target)
            np.minimum(np.maximum(target, bounds[0], out=target), bounds[1], out=target)
            integers[:, column] = target
            target *= steps[:, column]
            np.subtract(weights[:, column], target, out=errors[:, column])
    restored = np.empty_like(integers)
    restored[part, order] = integers
    return restored.reshape(matrix.shape[0], matrix.shape[2], -1).swapaxes(1, 2)
