"""Solves a problem with a plain CP-SAT model."""

import math
from collections import defaultdict
from typing import Any

from ortools.sat.python import cp_model

from quantsat.solver.assignment.problem import Assignment, Problem
from quantsat.solver.errors import ConflictError, WorkLimitError


def answer(problem: Problem, *, explain: bool) -> Assignment:
    model: Any = cp_model.CpModel()
    picked = {c.name: {o.name: model.new_bool_var("") for o in c.options} for c in problem.choices}
    options = {c.name: {o.name: o for o in c.options} for c in problem.choices}
    terms: dict[str, list[tuple[float, Any]]] = defaultdict(list)
    for choice in problem.choices:
        model.add_exactly_one(picked[choice.name].values())
        for option in choice.options:
            for name, cost in option.costs.items():
                terms[name].append((cost, picked[choice.name][option.name]))
    for link in problem.links:
        first, second = picked[link.first], picked[link.second]
        both = {(a, b): model.new_bool_var("") for a in first for b in second}
        for a in first:
            model.add(sum(both[a, b] for b in second) == first[a])
        for b in second:
            model.add(sum(both[a, b] for a in first) == second[b])
        for pair in link.pairs:
            if pair.forbidden:
                model.add(both[pair.first, pair.second] == 0)
            for name, cost in pair.costs.items():
                terms[name].append((cost, both[pair.first, pair.second]))
    for group in problem.ties + [g for match in problem.matches for g in match.groups]:
        for other in group[1:]:
            for name in picked[group[0]] | picked[other]:
                model.add(picked[group[0]].get(name, 0) == picked[other].get(name, 0))
    for allowed in [{c: [o] for c, o in problem.pins.items()}] + [
        restriction.allowed for restriction in problem.restrictions
    ]:
        for name, names in allowed.items():
            model.add_bool_or([picked[name][option] for option in names])

    def scaled(row: list[tuple[float, Any]]) -> tuple[Any, float]:
        scale = 2.0 ** (48 - math.frexp(sum(abs(cost) for cost, _ in row))[1])
        return sum(math.ceil(cost * scale) * variable for cost, variable in row), scale

    peaks = [
        (
            peak,
            [(o.costs.get(peak.cost, 0), picked[c][n]) for c in g for n, o in options[c].items()],
        )
        for peak in problem.peaks
        for g in peak.groups
    ]
    limited = [(terms[name], limit) for name, limit in problem.budgets.items()]
    for row, limit in limited + [(row, peak.limit) for peak, row in peaks]:
        total, scale = scaled(row)
        model.add(total <= max(min(math.floor(limit * scale), 2**50), -(2**50)))
    if problem.minimize is not None:
        model.minimize(scaled(terms[problem.minimize])[0])

    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.linearization_level = 2
    solver.parameters.catch_sigint_signal = False
    solver.parameters.relative_gap_limit = problem.gap
    solver.parameters.max_deterministic_time = problem.work_limit
    status = solver.solve(model)
    if status == cp_model.INFEASIBLE:
        demands = [f"budgets.{name}" for name in problem.budgets]
        demands += [f"budgets.{peak.name}" for peak in problem.peaks]
        demands += [f"pins.{name}" for name in problem.pins]
        demands += [f"ties.{index}" for index in range(len(problem.ties))]
        demands += [r.name for r in problem.restrictions] + [m.name for m in problem.matches]
        raise ConflictError("The demands cannot all be met.", demands)
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        raise WorkLimitError("The solver ran out of work.")

    def reached(row: list[tuple[float, Any]]) -> float:
        return math.fsum(cost for cost, variable in row if solver.value(variable))

    totals = {name: reached(row) for name, row in terms.items()}
    for peak, row in peaks:
        totals[peak.name] = max(totals.get(peak.name, -math.inf), reached(row))
    value = solver.objective_value
    gap = (value - solver.best_objective_bound) / max(abs(value), 1)
    picks = {c: next(o for o, v in vs.items() if solver.value(v)) for c, vs in picked.items()}
    return Assignment(status="feasible" if gap else "optimal", picks=picks, totals=totals, gap=gap)
