"""Observers: statistics that take in batch after batch, in memory that does not grow with them."""

import itertools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.ranges import BITS_FOR_HEADROOM, Range

# A float32's leading bits are a logarithmic bin: these keep 32 bins for each power of two.
_BIN_SHIFT = 18
_BINS = 1 << (31 - _BIN_SHIFT)
_NARROWEST_CUT = 0.25
# Clipping errs one way and on the strongest features, so it harms more than its energy suggests.
_CLIPPING_WEIGHT = 4.0
_HEADROOM = 2.0
# The fewer elements were seen, the further other samples will go past their extremes.
_HEADROOM_OF_ONE_ELEMENT = 30
_ORDINARY_PEAK = 4.0
_MOST_COUNTED = 1 << 17  # Elements of one batch that go into a histogram.


class RangeObserver:
    """A tensor's least and greatest values, and a histogram of those that come near them."""

    def __init__(self) -> None:
        self._count, self._is_empty = 0, True
        self._extents = np.zeros(2)
        self._tails = np.zeros((2, _BINS), np.int64)

    def add(self, array: Array) -> None:
        if not array.size:
            return
        flat, self._is_empty = array.reshape(-1), False
        self._extents = np.maximum(self._extents, [-flat.min(), flat.max()])
        stride = _stride_through(flat.size)
        flat = np.ascontiguousarray(flat[::stride])
        # Zeros, such as a ReLU leaves, round exactly and so do not count.
        self._count += stride * int(np.count_nonzero(flat != 0))
        below, above = self._extents * _NARROWEST_CUT
        for tail, cut, is_low in (self._tails[0], below, True), (self._tails[1], above, False):
            if 0 < cut < np.inf:
                near = flat.compress(flat < np.float32(-cut) if is_low else flat > np.float32(cut))
                bins = np.abs(near).view(np.uint32) >> _BIN_SHIFT
                tail += stride * np.bincount(bins, minlength=_BINS)

    def range(self, bits: int) -> Range | None:
        """The range with the least error of rounding and clipping together, if any is finite."""
        if self._is_empty or not np.isfinite(self._extents).all():
            return None
        if bits >= BITS_FOR_HEADROOM:
            below, above = np.minimum(self._extents * _HEADROOM, np.finfo(np.float32).max)
            return Range(-float(below), float(above))
        cuts = self._extents[:, None] * np.geomspace(1, _NARROWEST_CUT, 33)
        below, above = (_clipping(*side) for side in zip(self._tails, cuts, strict=True))
        rounding = self._count * ((cuts[0, :, None] + cuts[1]) / (2**bits - 1)) ** 2 / 12
        errors = rounding + _CLIPPING_WEIGHT * (below[:, None] + above)
        low, high = np.unravel_index(errors.argmin(), errors.shape)
        unseen = min(1 + _HEADROOM_OF_ONE_ELEMENT / max(self._count, 1) ** 0.5, _HEADROOM)
        return Range(-float(cuts[0, low]), float(cuts[1, high])).scaled(unseen)


def _stride_through(size: int) -> int:
    """One that shares no factor with any axis, and so meets every channel and position."""
    return next(
        each for each in itertools.count(size // _MOST_COUNTED or 1) if math.gcd(each, size) == 1
    )


def _clipping(tail: Array, cuts: Array) -> Array:
    (bins,) = tail.nonzero()
    middles = ((bins.astype(np.uint32) * 2 + 1) << (_BIN_SHIFT - 1)).view(np.float32)
    excess = np.maximum(np.minimum(middles, cuts[0]) - cuts[:, None], 0)
    return np.asarray(np.square(excess) @ tail[bins])


@dataclass(frozen=True)
class Channels:
    """For each channel of a tensor, its least value, its greatest and its mean square."""

    low: Array
    high: Array
    power: Array

    @classmethod
    def ordinary(cls, count: int) -> Self:
        """What to assume where no sample shows them."""
        return cls(np.full(count, -_ORDINARY_PEAK), np.full(count, _ORDINARY_PEAK), np.ones(count))

    @property
    def extents(self) -> Array:
        return np.asarray(np.maximum(self.high, -self.low))


class ChannelObserver:
    def __init__(self, axis: int) -> None:
        self._axis, self._count = axis, 0
        self._low: Array = np.zeros(1)
        self._high: Array = np.zeros(1)
        self._squares: Array = np.zeros(1)

    def add(self, array: Array) -> None:
        if not array.size:
            return
        axis = self._axis % array.ndim
        others = tuple(other for other in range(array.ndim) if other != axis)
        self._count += array.size // array.shape[axis]
        self._low = np.minimum(self._low, array.min(others))
        self._high = np.maximum(self._high, array.max(others))
        self._squares = self._squares + np.square(array, dtype=np.float32).sum(others)

    def channels(self) -> Channels | None:
        """None if the tensor was always empty."""
        return Channels(self._low, self._high, self._squares / self._count) if self._count else None


class IndexObserver:
    """The furthest row of a table that was looked up."""

    def __init__(self, rows: int) -> None:
        self._rows, self._furthest = rows, 0

    def add(self, array: Array) -> None:
        self._furthest = max(self._furthest, int((array % self._rows).max(initial=0)))

    @property
    def share(self) -> float:
        return (self._furthest + 1) / self._rows


@dataclass(frozen=True)
class Moments:
    """The mean and covariance of a layer's input rows.

    A wide layer's inputs are cut into parts that are taken to be uncorrelated, which bounds time
    and memory. Each group of a convolution is a part too.
    """

    mean: Array
    """[parts, width]"""
    covariance: Array
    """[parts, width, width]"""
    rows: int


class MomentObserver:
    def __init__(self, groups: int, fan_in: int, parts: int) -> None:
        self._shape = (groups * parts, fan_in // parts)
        self._pending: list[Array] = []
        self.rows_seen = self._count = 0
        self._shift = np.zeros(self._shape, np.float32)
        self._sums = np.zeros(self._shape)
        self._products = np.zeros((*self._shape, fan_in // parts), np.float32)

    def add(self, rows: Array) -> None:
        """`rows` is [groups, rows, fan_in]."""
        self.rows_seen += rows.shape[1]
        self._pending.append(rows.swapaxes(0, 1).reshape(rows.shape[1], *self._shape))
        # A product of few rows would spend its time on memory, not on arithmetic.
        if 2 * sum(map(len, self._pending)) >= self._shape[1]:
            self._flush()

    def moments(self) -> Moments:
        self._flush()
        count = max(self._count, 1)
        offset = (self._sums / count).astype(np.float32)
        covariance = offset[:, :, None] * offset[:, None, :] * np.float32(-count)
        covariance += self._products
        covariance /= count
        return Moments(offset + self._shift, covariance, self._count)

    def _flush(self) -> None:
        if not any(map(len, self._pending)):
            return
        rows, self._pending = np.concatenate(self._pending), []
        if not self._count:
            # Summing around a first guess of the mean keeps float32 from cancelling.
            self._shift = rows.mean(0)
        rows -= self._shift
        self._count += len(rows)
        self._sums += rows.sum(0)
        self._products += rows.transpose(1, 2, 0) @ rows.swapaxes(0, 1)
