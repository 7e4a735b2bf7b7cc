"""The range of a tensor's values."""

import math
from typing import NamedTuple, Self

from quantsat.ir.attributes import as_float
from quantsat.ir.core import Operation

BITS_FOR_HEADROOM = 12
"""With this many, rounding is so fine that all that matters is not to clip unseen samples."""


class Range(NamedTuple):
    low: float
    high: float

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    def plus(self, other: Self) -> "Range":
        total = Range(self.low + other.low, self.high + other.high)
        return total if total.is_finite else UNBOUNDED

    def union(self, other: Self) -> "Range":
        return Range(min(self.low, other.low), max(self.high, other.high))

    def cut(self, bounds: Self) -> "Range":
        low, high = (min(max(end, bounds.low), bounds.high) for end in self)
        return Range(low, high)

    def scaled(self, factor: float) -> "Range":
        return Range(*sorted((self.low * factor, self.high * factor)))

    def clamped_by(self, op: Operation) -> "Range":
        return self.cut(clamp_of(op))


UNBOUNDED = Range(-math.inf, math.inf)


class ChannelRanges(NamedTuple):
    axis: int
    ranges: tuple[Range, ...]


def clamp_of(op: Operation) -> Range:
    """The bounds that `clamp_min` and `clamp_max` put on an op's result."""
    clamp = Range(
        op.read("clamp_min", as_float, -math.inf), op.read("clamp_max", as_float, math.inf)
    )
    if not clamp.low <= clamp.high or clamp.low == math.inf or clamp.high == -math.inf:
        raise op.error(f"has the empty clamp [{clamp.low}, {clamp.high}]")
    return clamp
