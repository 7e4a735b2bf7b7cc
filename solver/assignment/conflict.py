"""Explains why demands cannot be met: a minimal set of them, and the nearest budgets that work."""

import itertools
from dataclasses import dataclass, replace

from quantsat.solver.assignment.demands import Budget, Demand
from quantsat.solver.assignment.search import Minimization, search
from quantsat.solver.assignment.table import Table
from quantsat.solver.assignment.work import Work
from quantsat.solver.errors import ConflictError

_MOST_NAMED = 8


@dataclass(frozen=True)
class _Nearest:
    value: float
    proved: bool
    """Whether it is proved that no smaller value works."""


def explain_conflict(table: Table, gap: float, work: Work) -> ConflictError:
    """Describe a table that is known to be infeasible."""
    conflict, minimal = _shrink(table, work.share(0.5))
    budgets = [demand for demand in conflict if isinstance(demand, Budget)]
    # The last digits can take long to prove, which a user who accepts a gap would not wait for.
    each = (0.1 if gap else 1) / max(len(budgets), 1)
    shares = [(budget, work.share(each)) for budget in budgets]
    found = {budget: _nearest(table, budget, share) for budget, share in shares}
    nearest = {budget: value for budget, value in found.items() if value is not None}
    return ConflictError(
        _message(conflict, minimal, nearest),
        [demand.name for demand in conflict],
        {budget.total_name: near.value for budget, near in nearest.items()},
    )


def _shrink(table: Table, work: Work) -> tuple[list[Demand], bool]:
    """Drop every run of demands that is not needed, halving the runs that are.

    The demands kept are infeasible at every step, so stopping early only leaves too many.
    """
    kept, runs, minimal = table.demands, [table.demands], True
    while runs and not work.exhausted:
        run = runs.pop()
        dropped = set(run)
        rest = [demand for demand in kept if demand not in dropped]
        result = search(table, rest, None, work.share(0.5))
        if result.infeasible:
            kept = rest
        elif len(run) > 1:
            runs += run[: len(run) // 2], run[len(run) // 2 :]
        elif result.picked is None:
            minimal = False
    return kept, minimal and not runs


def _nearest(table: Table, budget: Budget, work: Work) -> _Nearest | None:
    """The least limit for this budget that works with all other demands kept."""
    others = [demand for demand in table.demands if demand is not budget]
    if not isinstance(budget.sums, list) or len(budget.sums) > 1:
        return _nearest_peak(table, budget, others, work)
    result = search(table, others, Minimization(budget.cost, budget.sums[0]), work)
    if result.picked is None:
        return None
    reached = budget.reached(result.picked)
    return _Nearest(budget.cost.written(reached), budget.cost.gap(reached, result.bound) == 0)


def _nearest_peak(table: Table, peak: Budget, others: list[Demand], work: Work) -> _Nearest | None:
    """Bisect between a limit that fails and a peak that is reached."""
    picked = search(table, others, None, work).picked
    if picked is None:
        return None
    fails, reached, proved = peak.limit, peak.reached(picked), True
    # A peak takes few distinct values, so every other step asks whether this one is the least.
    for halve in itertools.cycle([True, False]):
        below = peak.cost.better_than(reached)
        if below <= fails:
            break
        limit = (fails + below) / 2 if halve else below
        result = search(table, [*others, replace(peak, limit=limit)], None, work.share(0.5))
        if result.picked is None:
            fails, proved = limit, result.infeasible
        else:
            reached = peak.reached(result.picked)
    return _Nearest(peak.cost.written(reached), proved)


def _message(conflict: list[Demand], minimal: bool, nearest: dict[Budget, _Nearest]) -> str:
    if not conflict:
        return "No pick exists whatever the demands: the forbidden pairs rule them all out."
    names = [
        f"{demand.name} = {demand.written_limit:.15g}"
        if isinstance(demand, Budget)
        else demand.name
        for demand in conflict[:_MOST_NAMED]
    ]
    if len(conflict) > _MOST_NAMED:
        names.append(f"and {len(conflict) - _MOST_NAMED} more")
    if len(conflict) == 1:
        sentences = [f"This demand cannot be met: {names[0]}."]
    else:
        sentences = [f"These demands cannot be met together: {', '.join(names)}."]
    if not minimal:
        sentences.append("The work limit ran out before each was shown to be needed.")
    for budget, near in nearest.items():
        which = "value that works" if near.proved else "working value found within the work limit"
        sentences.append(f"For {budget.name}, the nearest {which} is {near.value:.15g}.")
    return " ".join(sentences)
