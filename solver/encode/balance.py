"""Activation-aware scaling: finer steps for the columns of a block that matter most.

A block's step follows its largest weights. If column j is multiplied by s_j, and its input divided
by that, the error comes to mean(c s²) sum(D / s²), for the columns' powers c and importances D.
That is least where s⁴ = D / c.
"""

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.calibrate.hessian import Hessian
from quantsat.solver.calibrate.smoothing import reciprocals
from quantsat.solver.encode.scales import choose_grids, rounding_error
from quantsat.solver.read.weights import Weight
from quantsat.solver.targets import Format

DECODING_FORMAT = Format(
    bits=4,
    weights=True,
    granularity="block",
    block_size=64,
    kernel_only=True,
    zero_points=True,
    decoding=True,
)
"""The one that a decoding step's weights are measured in."""

_STRENGTHS = (0.125, 0.25)
_SAMPLED_CHANNELS = 96
_WIDEST = 16  # An input that was all but silent in the samples may not always be.
# Dividing the input takes an op, which less gain than this does not repay.
_WORTH_AN_OP = 0.93


def balancing_divisors(weight: Weight, matrix: Array, hessian: Hessian | None) -> Array | None:
    """What to divide the input by, if that lowers the error that is measured on a few channels."""
    if not (hessian and weight.is_decoding) or weight.value.is_shared:
        return None
    rows = np.ascontiguousarray(matrix[:, :: max(matrix.shape[1] // _SAMPLED_CHANNELS, 1)])
    importance = hessian.importance.reshape(1, -1)
    powers = np.einsum("gck,gck->k", matrix, matrix)
    ratios = importance[0] / (powers + 1e-3 * powers.mean() + 1e-30)

    def error(divisors: Array) -> float:
        scaled, weighing = rows * divisors, importance / np.square(divisors)
        grids = choose_grids(scaled, weighing, DECODING_FORMAT, 0, is_short=False)
        return rounding_error(scaled, weighing, DECODING_FORMAT, grids)

    powered = ((ratios / np.median(ratios)) ** each for each in _STRENGTHS)
    tried = [1 / reciprocals(each.clip(1 / _WIDEST, _WIDEST)) for each in powered]
    errors = [error(each) for each in tried]
    is_better = min(errors) < _WORTH_AN_OP * error(np.ones_like(powers))
    return tried[int(np.argmin(errors))] if is_better else None
