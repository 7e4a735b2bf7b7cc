"""Sums over a pick, and limits on them."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from quantsat.solver.assignment.layout import Floats, Indices, Layout, Mask, ranges, starts_of

# A limit that misses a total by only this share of it was meant to equal it.
_LIMIT_ROUNDING = 1e-14
# Totals of costs that are not short decimals count as equal within this share.
_RESOLUTION = 1e-10
_MOST_DECIMALS = 15


@dataclass(frozen=True)
class Row:
    """A sum over a pick that may be at most `limit`."""

    factors: Indices
    entries: Indices
    """Every entry of those factors."""
    starts: Indices
    """Where each factor starts in `entries`."""
    values: Floats
    limit: float = math.inf

    def total(self, picked: Indices) -> float:
        """The sum, given the picked entry of every factor."""
        at = picked[self.factors] - self.entries[self.starts] + self.starts
        return math.fsum(self.values[at].tolist())

    def least(self, alive: Mask) -> Floats:
        """The least value that each factor can still take."""
        return np.minimum.reduceat(np.where(alive[self.entries], self.values, np.inf), self.starts)

    def most(self, alive: Mask) -> Floats:
        return np.maximum.reduceat(np.where(alive[self.entries], self.values, -np.inf), self.starts)

    def can_bind(self, alive: Mask) -> bool:
        return math.fsum([*self.most(alive).tolist(), -self.limit]) > 0

    def above_least(self, alive: Mask) -> "Row":
        """The same demand with each factor's least value taken off, so that nothing cancels."""
        least = self.least(alive)
        lengths = np.diff(self.starts, append=len(self.entries))
        values = np.where(alive[self.entries], self.values - np.repeat(least, lengths), 0)
        return replace(self, values=values, limit=math.fsum([self.limit, *(-least).tolist()]))


_NONE = np.zeros(0, dtype=np.intp)
NO_ROW = Row(_NONE, _NONE, _NONE, np.zeros(0))
"""A sum that is always 0."""


class Cost:
    """One named cost of every entry.

    Short decimals such as 0.1 are held as whole numbers of their last digit, so that they add up
    exactly as written. Rows, totals and bounds inside the solver are all in those units.
    """

    def __init__(self, layout: Layout, entries: Indices, values: Floats) -> None:
        order = np.argsort(entries, kind="stable")
        self._layout, self._entries, written = layout, entries[order], values[order]
        scale = _decimal_scale(written)
        self.whole = scale is not None
        self._scale = scale or 1
        self._values = np.rint(written * self._scale) if self.whole else written

    def row(self, factors: Indices | None = None) -> Row:
        """The sum over these factors, or over all."""
        layout = self._layout
        if factors is None:
            factors = np.flatnonzero(np.bincount(layout.factor_of[self._entries]))
        lengths = layout.lengths[factors]
        entries = ranges(layout.starts[factors], lengths)
        at = np.searchsorted(self._entries, entries).clip(max=len(self._entries) - 1)
        values = np.where(self._entries[at] == entries, self._values[at], 0)
        return Row(factors, entries, starts_of(lengths), values)

    def limit(self, written: float) -> float:
        """A user's limit in the solver's units."""
        if not self.whole:
            return written + abs(written) * _LIMIT_ROUNDING
        exact = Fraction(written) * self._scale
        rounding = min(abs(exact) * _LIMIT_ROUNDING, 0.5)
        return float(math.floor(exact + Fraction(rounding)))

    def written(self, total: float) -> float:
        """A total in the user's units."""
        return total / self._scale

    def better_than(self, total: float, gap: float = 0) -> float:
        """The largest total that beats this one by more than a relative gap."""
        gap = max(gap - 1e-15, 0)  # So that rounding cannot put the gap reached past the gap asked.
        if self.whole:
            return total - math.floor(gap * abs(total)) - 1
        return math.nextafter(total - max(gap, _RESOLUTION) * abs(total), -math.inf)

    def gap(self, total: float, bound: float) -> float:
        """How far, relatively, a total may be above the least, given a bound on the least."""
        if bound > self.better_than(total):
            return 0
        return (total - (math.ceil(bound) if self.whole else bound)) / abs(total) if total else 1


def _decimal_scale(values: Floats) -> int | None:
    """The least power of ten that makes every value whole and keeps every sum exact."""
    magnitude = np.abs(values).sum()
    for scale in (10**digits for digits in range(_MOST_DECIMALS + 1)):
        # A fraction needs digits to spare, or the rounding of a limit would reach its last one.
        if magnitude * scale >= (2**53 if scale == 1 else 2**46):
            break
        if np.array_equal(np.rint(values * scale) / scale, values):
            return int(scale)
    return None
