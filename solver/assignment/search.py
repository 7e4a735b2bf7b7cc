"""The best pick of a table under some of its demands."""

import math
from collections.abc import Sequence
from dataclasses import replace

from quantsat.solver.assignment.demands import Ban, Budget, Demand, Merge
from quantsat.solver.assignment.layout import Mask
from quantsat.solver.assignment.presolve.cores import Minimization, Result, solve_by_cores
from quantsat.solver.assignment.presolve.merging import Merged
from quantsat.solver.assignment.rows import NO_ROW, Row
from quantsat.solver.assignment.table import Table
from quantsat.solver.assignment.timeline import Timeline
from quantsat.solver.assignment.work import Work

__all__ = ["Minimization", "Result", "search"]


def search(
    table: Table, demands: Sequence[Demand], goal: Minimization | None, work: Work
) -> Result:
    """Find the best pick that meets these demands or, without a goal, any pick."""
    budgets = [demand for demand in demands if isinstance(demand, Budget)]
    timelines = {each.sums: each.limit for each in budgets if isinstance(each.sums, Timeline)}
    while True:
        is_last = all(timeline.is_all_watched for timeline in timelines)
        result = _search_watched(table, demands, goal, work if is_last else work.share(0.5))
        if (picked := result.picked) is None or is_last:
            return result
        if not any(timeline.watch_overruns(picked, limit) for timeline, limit in timelines.items()):
            return result
        if work.exhausted:
            return Result(None, result.bound)


def _search_watched(
    table: Table, demands: Sequence[Demand], goal: Minimization | None, work: Work
) -> Result:
    alive, rows, merges = table.allowed.copy(), [], []
    for demand in demands:
        if isinstance(demand, Ban):
            alive[demand.entries] = False
        elif isinstance(demand, Merge):
            merges.append(demand)
        else:
            rows += demand.rows
    work.spend_on_elements(20 * table.layout.entries + 20_000 * len(rows))
    # If all picks look alike, the parts of a split bucket clash over forbidden pairs.
    lead = (
        NO_ROW if goal or table.objective is None or table.allowed.all() else table.objective.row()
    )
    if merges:
        merged = Merged(table.layout, table.labels, merges)
        return _search_merged(merged, alive, rows, goal, lead, work)
    return solve_by_cores(table.layout, alive, rows, goal, lead, work)


def _search_merged(
    merged: Merged, alive: Mask, rows: list[Row], goal: Minimization | None, lead: Row, work: Work
) -> Result:
    if not merged.is_possible:
        return Result(None, math.inf)
    own_goal = goal and replace(goal, row=merged.row(goal.row))
    own = solve_by_cores(
        merged.layout,
        merged.alive(alive),
        [*map(merged.row, rows)],
        own_goal,
        merged.row(lead),
        work,
    )
    if own.picked is None:
        return own
    picked = merged.original(own.picked)
    # Merging rounds sums, which must not cost an optimum its proof.
    if goal and own_goal and not goal.cost.gap(own_goal.row.total(own.picked), own.bound):
        return Result(picked, goal.row.total(picked))
    return Result(picked, own.bound)
