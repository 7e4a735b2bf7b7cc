"""The Lagrangian relaxation: budgets become prices, and what is left is solved exactly.

The best prices are found by cutting planes, with each cheapest pick so far as one cut. Any prices
give a valid bound, so that search need not be exact. Only the bounds allow for rounding.
"""

import math
from dataclasses import dataclass

import numpy as np

from quantsat.solver.assignment.layout import Floats, Indices
from quantsat.solver.assignment.presolve import diffusion
from quantsat.solver.assignment.presolve.elimination import Sweep
from quantsat.solver.assignment.presolve.factor_graph import FactorGraph
from quantsat.solver.assignment.presolve.prices import OVERRUN_TOLERANCE, quote
from quantsat.solver.assignment.rows import Row
from quantsat.solver.assignment.space import ROUNDING, Space
from quantsat.solver.assignment.work import Work

_MOST_PRICED_ROWS = 16
_MOST_CUTS = 200
# So many entries' values fit in the processor's cache.
_CACHED_ENTRIES = 1 << 14


@dataclass(frozen=True)
class Relaxation:
    bounds: Floats
    """For each entry, a value that the objective reaches in every pick that has the entry."""
    mix: list[tuple[float, Indices]]
    """Shares and entries of picks whose average meets the budgets cheaply, largest share first."""
    is_exact: bool
    """Whether larger buckets would give the same bounds."""


def relax(
    space: Space, objective: Row, precision: float, work: Work, *, rough: bool = False
) -> Relaxation | None:
    """Find the best bound to within a relative `precision`. None if there is no pick."""
    pricing = _Pricing(space, FactorGraph(space, objective, rough=rough), objective, work)
    best = pricing.at(np.array([1.0] + [0.0] * pricing.budgets))
    if best.bound == math.inf:
        return None
    picks, totals = [best.pick], [best.totals]
    shares, mixed = np.ones(1), None

    while np.any(totals[0][1:] > 0) and len(picks) < _MOST_CUTS and not work.exhausted:
        table = np.array(totals)
        mixed = quote(table[:, 0], table[:, 1:], mixed)
        if mixed is None:
            break
        shares = mixed.shares
        if mixed.fits and mixed.value - best.bound <= precision * mixed.value:
            break
        cut = pricing.at(mixed.prices)
        if not mixed.fits and cut.bound > 0:
            return None
        if mixed.fits and cut.bound > best.bound:
            best = cut
        if np.isclose(table, cut.totals, rtol=OVERRUN_TOLERANCE, atol=0).all(axis=1).any():
            break
        picks.append(cut.pick)
        totals.append(cut.totals)

    mix = [(float(shares[at]), picks[at]) for at in np.argsort(-shares, kind="stable")]
    return Relaxation(pricing.bounds(best), [part for part in mix if part[0] > 0], pricing.is_exact)


@dataclass(frozen=True)
class _Cut:
    """The cheapest pick at some prices."""

    prices: Floats
    sweep: Sweep
    bound: float
    pick: Indices
    totals: Floats
    """Its objective above the least conceivable, then each budget's relative overrun."""


class _Pricing:
    def __init__(self, space: Space, graph: FactorGraph, objective: Row, work: Work) -> None:
        self._work, self._graph, self.is_exact = work, graph, graph.is_exact
        work.spend_on_elements(4 * self._graph.size + 3000 * space.layout.choices)
        self._floor = math.fsum(objective.least(space.alive).tolist())

        budgets = [row.above_least(space.alive) for row in self._graph.other_rows]
        budgets.sort(key=lambda row: row.limit / (row.most(space.alive).sum() or 1))
        budgets = [row for row in budgets if row.limit > 0][:_MOST_PRICED_ROWS]
        self.budgets = len(budgets)
        self._limits = np.array([0.0] + [1.0] * len(budgets))
        entries = self._graph.entries
        self._values = np.empty((1 + len(budgets), len(entries)))
        rows = [objective.above_least(space.alive), *budgets]
        units = [1, *(row.limit for row in budgets)]
        for values, row, unit in zip(self._values, rows, units, strict=True):
            spread = np.zeros(space.layout.entries)
            spread[row.entries] = row.values
            np.divide(spread[entries], unit, out=values)

    def at(self, prices: Floats) -> _Cut:
        self._work.spend_on_elements(self._graph.size)
        sweep = self._graph.sweep(self._weights(prices))
        pick = self._graph.cheapest(sweep)
        totals = self._values.take(pick, axis=1).sum(axis=1) - self._limits
        return _Cut(prices, sweep, _bound(sweep, prices), self._graph.entries[pick], totals)

    def bounds(self, cut: _Cut) -> Floats:
        """For each entry, a bound on the picks that have it, at the prices of this cut."""
        graph = self._graph
        bounds = cut.bound + graph.regrets(cut.sweep) * (1 - ROUNDING)
        if not graph.is_exact:
            self._work.spend_on_elements(graph.size + 4 * diffusion.ROUNDS * len(graph.entries))
            weights, error = graph.diffused(self._weights(cut.prices))
            sweep = graph.sweep(weights)
            tighter = _bound(sweep, cut.prices) - error + graph.regrets(sweep) * (1 - ROUNDING)
            bounds = np.maximum(bounds, tighter)
        return self._floor - abs(self._floor) * ROUNDING + bounds

    def _weights(self, prices: Floats) -> Floats:
        # Unlike a matrix product, this adds in the same order on every machine.
        weights: Floats = np.empty(self._values.shape[1])
        for start in range(0, len(weights), _CACHED_ENTRIES):
            part = slice(start, start + _CACHED_ENTRIES)
            (self._values[:, part] * prices[:, None]).sum(axis=0, out=weights[part])
        return weights


def _bound(sweep: Sweep, prices: Floats) -> float:
    return sweep.least * (1 - ROUNDING) - math.fsum(prices[1:]) * (1 + ROUNDING)
