"""The cheapest pick of a space at given weights, with its budgets set aside."""

import math
from functools import reduce

import numpy as np

from quantsat.solver.assignment.layout import Floats, Indices
from quantsat.solver.assignment.presolve.bucket_tree import padded, stacked
from quantsat.solver.assignment.presolve.diffusion import diffuse
from quantsat.solver.assignment.presolve.elimination import Elimination, Sweep
from quantsat.solver.assignment.rows import Row
from quantsat.solver.assignment.space import ROUNDING, Space

_MOST_ROW_CELLS = 1024
# A bucket may have its share of this many cells, within the range below.
_TOTAL_CELLS = 20_000_000
_BUCKET_CELLS = (512, 8192)


class FactorGraph:
    """A space as tables for `Elimination`: its choices, its links, and its smallest rows."""

    def __init__(self, space: Space, objective: Row, *, rough: bool) -> None:
        """If `rough`, no bucket is larger than the largest choice or link."""
        layout = self._layout = space.layout
        self._alive = space.alive
        spanned = layout.spanned_by(space.alive[: layout.options])
        sizes = layout.counts(spanned)[: layout.choices]
        links = space.binding_links(objective)
        kept = np.concatenate([np.ones(layout.choices, dtype=np.bool_), links])
        self.entries = np.flatnonzero(spanned & kept[layout.factor_of])
        """The entries that have cells. The others are dead, or cost nothing."""
        self._factors = int(kept.sum())

        small: list[list[int]] = []
        penalties = [np.where(space.alive[self.entries], 0, np.inf)]
        self.other_rows: list[Row] = []
        """The rows that no table enforces."""
        for row in space.rows:
            if _is_small(row, sizes):
                small.append([each for each in row.factors.tolist() if sizes[each] > 1])
                penalties.append(self._penalties(row))
            else:
                self.other_rows.append(row)
        self._penalty = np.concatenate(penalties)

        ends = np.column_stack([layout.first[links], layout.second[links]])
        scopes = stacked(np.arange(layout.choices)[:, None], ends, padded(small))
        most_cells = int(np.clip(_TOTAL_CELLS // (layout.choices + 1), *_BUCKET_CELLS))
        if rough:
            most_cells = min(most_cells, int(layout.lengths.max()))
        self._elimination = Elimination(sizes, scopes, most_cells)
        self.size = self._elimination.terms + 4 * len(self.entries)

    @property
    def is_exact(self) -> bool:
        return self._elimination.is_exact

    def diffused(self, weights: Floats) -> tuple[Floats, float]:
        """Weights on which a sweep loses less, and how far rounding may have changed any total."""
        penalized = weights + self._penalty[: len(self.entries)]
        diffused, moved = diffuse(self._layout, self.entries, penalized)
        return diffused, moved * ROUNDING

    def sweep(self, weights: Floats) -> Sweep:
        """Find the least total, given a weight for each of `entries`."""
        cells, count = np.empty(self._elimination.cells), len(self.entries)
        np.add(self._penalty[:count], weights, out=cells[:count])
        cells[count : len(self._penalty)] = self._penalty[count:]
        return self._elimination.sweep(cells)

    def cheapest(self, sweep: Sweep) -> Indices:
        """A cheapest pick, as positions in `entries`. After a split bucket, they may clash."""
        return self._elimination.best_cells(sweep)[: self._factors]

    def regrets(self, sweep: Sweep) -> Floats:
        """For each entry, the least by which a pick that has it is dearer than the cheapest."""
        regrets = np.where(self._alive, 0, np.inf)
        regrets[self.entries] = self._elimination.regrets(sweep)[: len(self.entries)]
        pairs = regrets[self._layout.options :]
        for options in self._layout.first_option, self._layout.second_option:
            np.maximum(pairs, regrets[options], out=pairs)
        return regrets

    def _penalties(self, row: Row) -> Floats:
        excess = row.above_least(self._alive)
        parts = zip(
            np.split(excess.values, row.starts[1:]),
            np.split(self._alive[row.entries], row.starts[1:]),
            strict=True,
        )
        sums = reduce(lambda a, b: np.add.outer(a, b).ravel(), (v[alive] for v, alive in parts))
        return np.where(sums > excess.limit * (1 + ROUNDING), np.inf, 0)


def _is_small(row: Row, sizes: Indices) -> bool:
    """Whether a row is over a few choices only, as most groups of a peak are."""
    if len(row.factors) > 64 or row.factors[-1] >= len(sizes):
        return False
    return math.prod(sizes[row.factors].tolist()) <= _MOST_ROW_CELLS
