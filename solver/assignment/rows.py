"""Sums over a pick, and limits on them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from quantsat.solver.assignment.layout import Floats, Indices, Layout, Mask, ranges, starts_of
from quantsat.solver.assignment.units import Units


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


class Cost(Units):
    """One named cost of every entry."""

    def __init__(self, layout: Layout, entries: Indices, values: Floats) -> None:
        super().__init__(values)
        order = np.argsort(entries, kind="stable")
        self._layout, self._entries, self._values = layout, entries[order], self.of(values[order])

    def row(self, factors: Indices | None = None) -> Row:
        """The sum over these factors, or over all."""
        if factors is None:
            return self._whole_row
        layout = self._layout
        lengths = layout.lengths[factors]
        entries = ranges(layout.starts[factors], lengths)
        at = np.searchsorted(self._entries, entries).clip(max=len(self._entries) - 1)
        values = np.where(self._entries[at] == entries, self._values[at], 0)
        return Row(factors, entries, starts_of(lengths), values)

    @cached_property
    def _whole_row(self) -> Row:
        return self.row(np.flatnonzero(np.bincount(self._layout.factor_of[self._entries])))
