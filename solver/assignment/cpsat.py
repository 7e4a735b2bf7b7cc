"""Running CP-SAT on the `model`. Every answer comes from here."""

import math
from dataclasses import dataclass

from ortools.sat.python import cp_model_helper as sat

from quantsat.solver.assignment.layout import Indices
from quantsat.solver.assignment.model import Model, build_model
from quantsat.solver.assignment.rows import Row
from quantsat.solver.assignment.space import Space
from quantsat.solver.assignment.work import Work


@dataclass(frozen=True)
class Outcome:
    picked: Indices | None
    """The entry of each factor in the best pick found."""
    bound: float
    """No pick within the objective's limit has a smaller total. Infinite if there is none."""


def decide(space: Space, objective: Row, gap: float, work: Work) -> Outcome:
    """Minimize the objective, within its limit, to a relative gap.

    Rows are rounded down to their leading digit, which loses no pick. If the pick found breaks a
    real row, the model is built again with another digit, until it is exact.
    """
    digits = 1
    while True:
        outcome = _solve(build_model(space, objective, digits), space, gap, work)
        picked = outcome.picked
        if picked is None or all(r.total(picked) <= r.limit for r in [objective, *space.rows]):
            return outcome
        digits += 1


def _solve(model: Model, space: Space, gap: float, work: Work) -> Outcome:
    parameters = sat.SatParameters()
    parameters.num_workers = 1
    parameters.catch_sigint_signal = False
    parameters.max_deterministic_time = max(work.left, 0)
    parameters.relative_gap_limit = gap
    parameters.absolute_gap_limit = 0
    # A core's linear relaxation is tight, so the time is best spent there.
    parameters.linearization_level = 2
    parameters.add_lp_constraints_lazily = False
    parameters.cp_model_probing_level = 0
    # With weights this large, presolve in OR-Tools 9.15 sometimes discards the optimum.
    parameters.cp_model_presolve = False
    solver = sat.SolveWrapper()
    solver.set_parameters(parameters)
    response = solver.solve(model.proto)  # type: ignore[no-untyped-call]
    work.spend(response.deterministic_time)
    work.spend_on_elements(100_000 + 20 * space.layout.entries + 2000 * len(model.variables))

    match response.status:
        case sat.CpSolverStatus.INFEASIBLE:
            return Outcome(None, math.inf)
        case sat.CpSolverStatus.UNKNOWN:
            return Outcome(None, -math.inf)
        case sat.CpSolverStatus.MODEL_INVALID:
            raise AssertionError(sat.CpSatHelper.validate_model(model.proto))
    row = model.objective
    least = row.offset + (max(response.inner_objective_lower_bound, 0) << model.shift)
    return Outcome(model.variables.picked(list(response.solution)), float(least * row.unit))
