"""From a problem to a checked answer, or to the reason why there is none."""

import math

from quantsat.solver.assignment.check import faults
from quantsat.solver.assignment.columns import Columns
from quantsat.solver.assignment.conflict import explain_conflict
from quantsat.solver.assignment.layout import Indices
from quantsat.solver.assignment.problem import Assignment
from quantsat.solver.assignment.search import Minimization, search
from quantsat.solver.assignment.table import Table
from quantsat.solver.assignment.work import Work
from quantsat.solver.errors import ConflictError, WorkLimitError


def answer(written: Columns, *, explain: bool) -> Assignment:
    problem = written.demands
    table, work = Table(written), Work(problem.work_limit)
    cost = table.objective
    goal = Minimization(cost, cost.row(), problem.gap) if cost else None

    result = search(table, table.demands, goal, work)
    if result.infeasible:
        if explain:
            raise explain_conflict(table, problem.gap, work)
        raise ConflictError("The demands cannot all be met.", [d.name for d in table.demands])
    if result.picked is None:
        raise WorkLimitError(
            f"The work limit of {problem.work_limit:g} ran out before the solver found an answer "
            "or proved that there is none. Raise the limit, or loosen a budget."
        )

    gap = goal.cost.gap(goal.row.total(result.picked), result.bound) if goal else 0
    gap = problem.gap if math.isclose(gap, problem.gap) else gap
    labels = written.options[result.picked[: len(written.choices)]].tolist()
    assignment = Assignment(
        status="feasible" if gap else "optimal",
        picks={c: written.labels[at] for c, at in zip(written.choices, labels, strict=True)},
        totals=_totals(table, result.picked),
        gap=gap,
    )
    for fault in faults(written, assignment):
        raise AssertionError(f"the solver gave a wrong answer: {fault}")
    return assignment


def _totals(table: Table, picked: Indices) -> dict[str, float]:
    totals = {name: cost.written(cost.row().total(picked)) for name, cost in table.costs.items()}
    for budget in table.budgets:
        # A total that only rounding puts past its limit is equal to the limit.
        reached = budget.cost.written(budget.reached(picked))
        totals[budget.total_name] = min(reached, budget.written_limit)
    return totals
