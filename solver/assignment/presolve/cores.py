"""Has CP-SAT solve ever larger cores of a problem, until the rest is proved not to matter.

The relaxation bounds the objective of every pick that has a given entry. A core is the options
with the best such bounds. A pick is either in the core, where CP-SAT bounds it, or has an option
outside it, which the relaxation bounds.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from quantsat.solver.assignment.cpsat import decide
from quantsat.solver.assignment.layout import Floats, Indices, Layout, Mask
from quantsat.solver.assignment.presolve.relaxation import Relaxation, relax
from quantsat.solver.assignment.rows import Row
from quantsat.solver.assignment.space import Space, narrow
from quantsat.solver.assignment.units import Units
from quantsat.solver.assignment.work import Work

# A core is the options of the relaxation's mix, and this many others. Each later one adds more.
_FIRST_CORE_EXTRAS = 16
_CORE_GROWTH = 3
# A mix that disagrees on more choices than this is refined before CP-SAT sees it.
_MOST_DISPUTED = 100
# With nothing to minimize, the first pick ends the search.
_ANY_GAP = 1e9
# A hub has at least this many times the mean number of links, and this share of all links.
_HUB_RATIO, _HUB_SHARE = 10, 0.02
# Where links are this tangled, buckets of any size get split, and small ones bound nearly as well
# in half the time. So at this gap or more, a rough relaxation is tried first, with little work.
_TANGLED_WIDTH, _ROUGH_GAP, _ROUGH_SHARE = 500, 0.005, 0.02
# The range of relative precision to which a relaxation is solved.
_FINEST, _COARSEST = 1e-7, 1e-3


@dataclass(frozen=True)
class Minimization:
    """A sum of one cost, to be made least to within a relative gap."""

    cost: Units
    row: Row
    gap: float = 0


@dataclass(frozen=True)
class Result:
    picked: Indices | None
    """The entry of each factor in the best pick found."""
    bound: float
    """No pick's objective is less."""

    @property
    def infeasible(self) -> bool:
        """Whether it is proved that there is no pick. Running out of work proves nothing."""
        return self.picked is None and self.bound == math.inf


def solve_by_cores(
    layout: Layout, alive: Mask, rows: list[Row], goal: Minimization | None, lead: Row, work: Work
) -> Result:
    """With no goal and no row that can bind, the search follows `lead` to its first pick."""
    space = narrow(layout, alive, rows)
    if space is None:
        return Result(None, math.inf)
    if goal is not None:
        return _Search(space, goal.row, goal, work).run()
    # Minimizing one budget's total is the quickest way to meet it, and needs no price for it.
    objective = max(space.rows, key=lambda row: len(row.entries), default=lead)
    space = replace(space, rows=[row for row in space.rows if row is not objective])
    return _Search(space, objective, None, work).run()


class _Search:
    def __init__(self, space: Space, objective: Row, goal: Minimization | None, work: Work) -> None:
        self._space, self._goal, self._work = space, goal, work
        self._layout = space.layout
        self._gap = goal.gap if goal else _ANY_GAP
        most = math.nextafter(math.fsum(objective.most(space.alive).tolist()), math.inf)
        self._objective = replace(objective, limit=min(objective.limit, most))
        """Its limit is what a pick must reach to be of any further use."""
        self._picked: Indices | None = None

    def run(self) -> Result:
        rough = _ROUGH_GAP <= self._gap < _ANY_GAP and _width(self._layout) >= _TANGLED_WIDTH
        bound = self._explore(self._space, rough=rough)
        if self._picked is None and bound > self._objective.limit:
            return Result(None, math.inf)
        return Result(self._picked, bound)

    def _explore(self, space: Space, *, rough: bool = False) -> float:
        """Look for better picks in a space. Returns a bound on all of its picks."""
        precision = min(max(self._gap / 10, _FINEST), _COARSEST)
        root = relax(space, self._objective, precision, self._work.share(0.5), rough=rough)
        if root is None:
            return math.inf
        bound = float(root.bounds.min()) if self._layout.choices else 0
        rough = rough and not root.is_exact
        guide = self._focus(root, rough) if self._is_open(bound) else root
        core = _mixed_options(self._layout, guide)
        extras = _FIRST_CORE_EXTRAS if len(guide.mix) > 1 else 0
        hub = _disputed_hub(self._layout, root)

        while self._is_open(bound):
            useful = root.bounds <= self._objective.limit
            _add_best(core, guide.bounds, extras)
            entries = useful & self._layout.spanned_by(core)
            last = np.array_equal(entries, useful)
            share = _ROUGH_SHARE if rough else 1 if last else 0.25
            inside = self._solve(entries, self._work.share(share))
            bound = max(bound, min(inside, float(root.bounds[~entries].min(initial=math.inf))))
            if rough and self._is_open(bound):
                return max(bound, self._explore(space))
            if hub is not None:
                return max(bound, self._branch(root, hub))
            guide, extras = root, max(extras * _CORE_GROWTH, _FIRST_CORE_EXTRAS)
        return bound

    def _is_open(self, bound: float) -> bool:
        return bound <= self._objective.limit and not self._work.exhausted

    def _branch(self, root: Relaxation, choice: int) -> float:
        """Explore each option of a choice by itself, best first."""
        of_choice = self._layout.factor_of == choice
        bounds = root.bounds[of_choice]
        for position in np.argsort(bounds, kind="stable"):
            if self._is_open(bounds[position]):
                entries = np.isfinite(root.bounds) & ~of_choice
                entries[self._layout.starts[choice] + position] = True
                space = narrow(self._layout, entries, self._space.rows)
                bound = self._explore(space) if space else math.inf
                bounds[position] = max(bounds[position], bound)
        return float(bounds.min())

    def _solve(self, entries: Mask, work: Work) -> float:
        """Look for a better pick among these entries. Returns a bound on all picks of them."""
        objective = self._objective
        bound = math.nextafter(objective.limit, math.inf)
        core = narrow(self._layout, entries, self._space.rows)
        if core is None:
            return bound
        outcome = decide(core, objective, self._gap, work)
        if outcome.picked is not None:
            self._picked = outcome.picked
            limit = -math.inf
            if self._goal is not None:
                limit = self._goal.cost.better_than(objective.total(outcome.picked), self._gap)
            self._objective = replace(objective, limit=limit)
        return min(bound, outcome.bound)

    def _focus(self, guide: Relaxation, rough: bool) -> Relaxation:
        """Find a mix whose picks nearly agree, so that the first core is small.

        Each step relaxes again, more finely, over the mixed options and the next best. Where many
        choices cost the same that does not help, and a stretch of them goes to the largest share.
        """
        layout, work, refined = self._layout, self._work.share(0.5), False
        while len(guide.mix) > 1 and not work.exhausted:
            options = _mixed_options(layout, guide)
            disputed = _disputed(layout, options)
            if len(disputed) <= _MOST_DISPUTED:
                break
            _add_best(options, guide.bounds, len(disputed))
            if refined:
                share, pick = guide.mix[0]
                settled = disputed[: int(0.8 * share * len(disputed)) + 1]
                options[np.isin(layout.factor_of[: layout.options], settled)] = False
                options[pick[settled]] = True
            entries = layout.spanned_by(options) & np.isfinite(guide.bounds)
            space = narrow(layout, entries, self._space.rows)
            closer = space and relax(space, self._objective, _FINEST, work, rough=rough)
            if not isinstance(closer, Relaxation):
                break
            guide, refined = closer, True
        return guide


def _width(layout: Layout) -> int:
    """The most choices before any place in the table that have links to choices after it."""
    reach = np.arange(layout.choices)
    ends = layout.first, layout.second
    np.maximum.at(reach, np.minimum(*ends), np.maximum(*ends))
    return int(np.cumsum(1 - np.bincount(reach, minlength=layout.choices)).max(initial=0))


def _disputed_hub(layout: Layout, relaxation: Relaxation) -> int | None:
    """A choice with very many links, such as the head of a large tie, on which the mix is split.

    No real pick comes close to such a mix, so its bounds rule little out.
    """
    links = np.bincount(np.concatenate([layout.first, layout.second]), minlength=layout.choices)
    disputed = _disputed(layout, _mixed_options(layout, relaxation))
    least = len(layout.first) * max(2 * _HUB_RATIO / max(layout.choices, 1), _HUB_SHARE)
    hubs = disputed[links[disputed] > least]
    return int(hubs[links[hubs].argmax()]) if len(hubs) else None


def _disputed(layout: Layout, options: Mask) -> Indices:
    """The choices that have more than one of these options."""
    return np.flatnonzero(np.bincount(layout.factor_of[: layout.options][options]) > 1)


def _add_best(options: Mask, bounds: Floats, count: int) -> None:
    """Add the options with the best bounds."""
    outside = np.flatnonzero(~options)
    options[outside[np.argsort(bounds[outside], kind="stable")[:count]]] = True


def _mixed_options(layout: Layout, relaxation: Relaxation) -> Mask:
    entries = np.zeros(layout.entries, dtype=np.bool_)
    for _, pick in relaxation.mix:
        entries[pick] = True
    return layout.options_in(entries)
