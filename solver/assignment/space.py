"""The picks that are still open: live entries, and the rows that can still bind."""

from dataclasses import dataclass

import numpy as np

from quantsat.solver.assignment.layout import Layout, Mask, ranges, starts_of
from quantsat.solver.assignment.rows import Row

# Far more than the rounding error of a sum of non-negative floats, as a share of the sum.
ROUNDING = 1e-12
_NARROWING_ROUNDS = 4


@dataclass(frozen=True)
class Space:
    layout: Layout
    alive: Mask
    """Every factor has a live entry, and both options of a live pair are live."""
    rows: list[Row]

    def binding_links(self, objective: Row) -> Mask:
        """The links that forbid or price anything. The others can be ignored."""
        layout = self.layout
        matters = layout.spanned_by(self.alive[: layout.options]) & ~self.alive
        for row in [objective, *self.rows]:
            if len(row.factors) and row.factors[-1] >= layout.choices:
                matters[row.entries] |= (row.values != 0) & self.alive[row.entries]
        return layout.counts(matters)[layout.choices :] > 0


def narrow(layout: Layout, alive: Mask, rows: list[Row]) -> Space | None:
    """Drop the entries that break a row by themselves. None if that leaves no pick."""
    alive = alive & layout.spanned_by(alive[: layout.options])
    for _ in range(_NARROWING_ROUNDS):
        if not layout.counts(alive).all():
            return None
        rows = [row for row in rows if row.can_bind(alive)]
        kept = alive.copy()
        for row in rows:
            excess = row.above_least(alive)
            if excess.limit < 0:
                return None
            kept[row.entries[excess.values > excess.limit * (1 + ROUNDING)]] = False
        kept &= layout.spanned_by(kept[: layout.options] & _supported(layout, kept))
        if np.array_equal(kept, alive):
            break
        alive = kept
    return Space(layout, alive, rows) if layout.counts(alive).all() else None


def _supported(layout: Layout, alive: Mask) -> Mask:
    """The options that have a live pair in every link of their choice."""
    pairs = np.flatnonzero(alive[layout.options :])
    link = layout.factor_of[layout.options + pairs] - layout.choices
    supported = np.ones(layout.options, dtype=np.bool_)
    for ends, options in (layout.first, layout.first_option), (layout.second, layout.second_option):
        starts, lengths = layout.starts[ends], layout.lengths[ends]
        seen = np.zeros(lengths.sum(), dtype=np.bool_)
        seen[(starts_of(lengths) - starts)[link] + options[pairs]] = True
        supported[ranges(starts, lengths)[~seen]] = False
    return supported
