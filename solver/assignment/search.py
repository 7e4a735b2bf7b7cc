"""The best pick of a table under some of its demands."""

import math
from collections.abc import Iterable
from dataclasses import replace

from quantsat.solver.assignment.demands import Ban, Demand, Merge
from quantsat.solver.assignment.layout import Mask
from quantsat.solver.assignment.presolve.cores import Minimization, Result, solve_by_cores
from quantsat.solver.assignment.presolve.merging import Merged
from quantsat.solver.assignment.rows import Row
from quantsat.solver.assignment.table import Table
from quantsat.solver.assignment.work import Work

__all__ = ["Minimization", "Result", "search"]


def search(
    table: Table, demands: Iterable[Demand], goal: Minimization | None, work: Work
) -> Result:
    """Find the best pick that meets these demands or, without a goal, any pick."""
    alive, rows, merges = table.allowed.copy(), [], []
    for demand in demands:
        if isinstance(demand, Ban):
            alive[demand.entries] = False
        elif isinstance(demand, Merge):
            merges.append(demand)
        else:
            rows += demand.rows
    work.spend_on_elements(20 * table.layout.entries + 20_000 * len(rows))
    if merges:
        return _search_merged(Merged(table.layout, table.labels, merges), alive, rows, goal, work)
    return solve_by_cores(table.layout, alive, rows, goal, work)


def _search_merged(
    merged: Merged, alive: Mask, rows: list[Row], goal: Minimization | None, work: Work
) -> Result:
    if not merged.is_possible:
        return Result(None, math.inf)
    own_goal = goal and replace(goal, row=merged.row(goal.row))
    own = solve_by_cores(
        merged.layout, merged.alive(alive), [*map(merged.row, rows)], own_goal, work
    )
    if own.picked is None:
        return own
    picked = merged.original(own.picked)
    # Merging rounds sums, which must not cost an optimum its proof.
    if goal and own_goal and not goal.cost.gap(own_goal.row.total(own.picked), own.bound):
        return Result(picked, goal.row.total(picked))
    return Result(picked, own.bound)
