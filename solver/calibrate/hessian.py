"""A layer's Hessian, which is the second moment of its input rows, factorized for GPTQ."""

from dataclasses import dataclass

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.calibrate.observers import Moments

_DAMPING = 0.01
# Correlations that few rows show are partly chance, so they are trusted less.
_DAMPING_PER_SCARCITY = 0.3


@dataclass(frozen=True)
class Hessian:
    """The Hessian H as L D Lᵀ, with L unit lower triangular. Each array has parts as axis 0."""

    order: Array
    """The inputs from weakest to strongest, which is the order of L's rows and columns."""
    lower: Array
    """L."""
    importance: Array
    """D, in the inputs' own order: what a squared error costs once others make up for it."""
    power: Array
    """Each input's mean square: what a squared error costs if none do."""
    mean: Array


def factorize(moments: Moments, *, centred: bool) -> Hessian | None:
    """None if the inputs were never seen to vary, or are not finite.

    Where a bias can absorb the mean error, only the `centred` moments matter.
    """
    mean, matrices = moments.mean, moments.covariance
    if not centred:
        matrices = matrices + mean[:, :, None] * mean[:, None, :]
    powers = np.maximum(np.diagonal(matrices, axis1=1, axis2=2), 0)
    if not (np.isfinite(matrices).all() and powers.any()):
        return None
    # Rounding starts from the end, so it takes the strongest inputs while most others can help.
    order = np.argsort(powers, axis=1, kind="stable")
    damped = np.stack(
        [each.take(at, 0).take(at, 1) for each, at in zip(matrices, order, strict=True)]
    )
    diagonal = np.arange(powers.shape[1])
    damped[:, diagonal, diagonal] += np.take_along_axis(_damping(powers, moments.rows), order, 1)
    try:
        # SciPy's would bring a second BLAS, which loads too late for the limit on threads.
        lower = np.linalg.cholesky(damped)
    except np.linalg.LinAlgError:
        return None
    roots = lower[:, diagonal, diagonal]
    lower /= roots[:, None, :]
    importance = np.empty_like(roots)
    np.put_along_axis(importance, order, np.square(roots), 1)
    return Hessian(order, lower, importance, powers + np.square(mean) * centred, mean)


def _damping(powers: Array, rows: int) -> Array:
    """What to add to the diagonal, so that rounding does not fit the samples too closely."""
    share = _DAMPING + _DAMPING_PER_SCARCITY * powers.shape[1] / rows
    # An input that was all but silent here may not always be, so errors are not heaped on it.
    floor = (powers + 1e-4 * powers.mean()).mean(1, keepdims=True)
    return np.asarray(share * (powers + floor))
