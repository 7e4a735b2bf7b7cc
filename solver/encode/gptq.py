"""Error-compensated rounding (GPTQ): each weight's error is made up for by those not yet rounded.

A layer's output error is tr(E H Eᵀ), for weight errors E and input moments H. With H = L D Lᵀ and
L unit lower triangular, that is the sum over columns j of D_j (E L)_j². Going from the last column
to the first, each is rounded so that (E L)_j is no more than its own rounding error.
"""

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.calibrate.hessian import Hessian

_PANEL = 64  # Columns that are rounded one by one, between two large matrix products.


def gptq(
    matrix: Array, steps: Array, bounds: tuple[int, int], hessian: Hessian
) -> tuple[Array, Array]:
    """Round [groups, channels, fan_in] weights to multiples of `steps`, which has their shape.

    The results are the integers, and how much lower each output channel's mean is with them.
    """
    order, lower = hessian.order, hessian.lower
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
    groups, channels, fan_in = matrix.shape
    mean_errors = (hessian.mean[part, order][:, None] @ errors).reshape(groups, -1, channels).sum(1)
    return restored.reshape(groups, fan_in, channels).swapaxes(1, 2), mean_errors.ravel()
