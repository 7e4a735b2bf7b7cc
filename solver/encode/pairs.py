"""Weights whose neighbours' sums are limited, for kernels that add two products in 16 bits.

Few large weights are neighbours, so that costs far less than halving the limit of each.
"""

import numpy as np

from quantsat.ir.tensors import Array


def largest_pair(matrix: Array) -> Array:
    """Of each channel of [groups, channels, fan-in], as [groups, channels, 1]."""
    return np.asarray(np.abs(_sums(matrix)).max(2, keepdims=True, initial=0))


def limit_pairs(integers: Array, limit: int) -> Array:
    """Rounding may take a pair a little past its limit, which its two weights then give up."""
    limited = integers.astype(np.int16)
    sums = _sums(limited)
    excess, end = sums - sums.clip(-limit, limit), 2 * sums.shape[2]
    limited[:, :, 0:end:2] -= excess // 2
    limited[:, :, 1:end:2] -= excess - excess // 2
    return limited.astype(np.int8)


def _sums(matrix: Array) -> Array:
    return np.asarray(matrix[:, :, 0:-1:2] + matrix[:, :, 1::2])
