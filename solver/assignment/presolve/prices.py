"""Prices for budgets, from the small linear program that mixes the picks seen so far."""

from dataclasses import dataclass

import numpy as np

from quantsat.solver.assignment.layout import Floats

# The linear solver's tolerances are absolute, so costs are scaled to the optimum and capped.
_COST_RANGE = 1e6
OVERRUN_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Quote:
    shares: Floats
    """How much of each pick is in the best mix."""
    prices: Floats
    """The weight of the objective, then of each budget's overrun."""
    value: float
    """The mix's objective or, if it does not fit, its largest overrun."""

    @property
    def fits(self) -> bool:
        return bool(self.prices[0])


def quote(objectives: Floats, overruns: Floats, previous: Quote | None) -> Quote | None:
    """The best mix of picks with these objectives (not negative) and relative overruns.

    Until some mix fits, this is the one that overruns least. None if the solver fails.
    """
    if previous is None or not previous.fits:
        closest = _mix(overruns, None)
        if closest is None or closest.value > OVERRUN_TOLERANCE:
            return closest
        scale = float(closest.shares @ objectives)
    else:
        scale = previous.value
    while True:
        scale = scale or float(objectives.max()) or 1
        best = _mix(overruns, np.minimum(objectives / scale, _COST_RANGE))
        if best is None:
            return None
        value = float(best.shares @ objectives)
        if not 0 < value < scale / 1000:
            return Quote(best.shares, np.array([1, *best.prices[1:] * scale]), value)
        scale = value


def _mix(overruns: Floats, costs: Floats | None) -> Quote | None:
    # Slow to load, and only budgets need it.
    from ortools.linear_solver import pywraplp  # type: ignore[import-untyped]

    solver = pywraplp.Solver("prices", pywraplp.Solver.GLOP_LINEAR_PROGRAMMING)
    solver.SetSolverSpecificParametersAsString("max_number_of_iterations: 2000")
    shares = [solver.NumVar(0, solver.infinity(), "") for _ in overruns]
    whole = solver.Constraint(1, 1)
    budgets = [solver.Constraint(-solver.infinity(), OVERRUN_TOLERANCE) for _ in overruns.T]
    objective = solver.Objective()
    for share, amounts in zip(shares, overruns.tolist(), strict=True):
        whole.SetCoefficient(share, 1)
        for budget, amount in zip(budgets, amounts, strict=True):
            budget.SetCoefficient(share, amount)
    if costs is None:
        largest = solver.NumVar(-1, solver.infinity(), "")
        objective.SetCoefficient(largest, 1)
        for budget in budgets:
            budget.SetCoefficient(largest, -1)
    else:
        for share, cost in zip(shares, costs.tolist(), strict=True):
            objective.SetCoefficient(share, cost)
    if solver.Solve() != pywraplp.Solver.OPTIMAL:
        return None
    return Quote(
        shares=np.array([share.solution_value() for share in shares]).clip(min=0),
        prices=np.array([0, *(-budget.dual_value() for budget in budgets)]).clip(min=0),
        value=objective.Value() + OVERRUN_TOLERANCE,
    )
