"""The assignment solver alone, and beside plain CP-SAT."""

import statistics
from functools import partial

from ortools.sat.python import cp_model

from benchmarks.inputs.cost_tables import table
from benchmarks.measure import timed
from benchmarks.plan import Plan
from benchmarks.tables import duration, header, ratio, row
from quantsat.solver.assignment import Problem, solve

SEEDS = range(3)
CAP_SECONDS = 30
NOISE_SCALE = 1e4  # CP-SAT takes whole numbers.


def solver(plan: Plan) -> None:
    """Chains with skip links, four options an op, conversion costs and two tight budgets, solved
    to a gap of 1%. Each row has three tables.
    """
    header("Layers", "Ops", "Median time", "Times the row above", "Worst gap")
    solve(_chain(100))  # Loads the solver's libraries.
    for layers in "random", "identical":
        before = 0.0
        for ops in plan.sizes or (100, 1000, 10_000):
            problems = (_chain(ops, seed, identical=layers == "identical") for seed in SEEDS)
            runs = [timed(partial(solve, problem)) for problem in problems]
            seconds = statistics.median(seconds for seconds, _ in runs)
            gap = max(answer.gap for _, answer in runs)
            row(layers, ops, duration(seconds), ratio(seconds, before), f"{gap:.2%}")
            before = seconds


def cp_sat(plan: Plan) -> None:
    """The same chains, given to CP-SAT as they stand and with its default parameters."""
    header("Ops", "quantsat", "Gap", f"Plain CP-SAT, capped at {CAP_SECONDS} s", "Gap", "Ratio")
    solve(_chain(100))
    for ops in plan.sizes or (100, 1000):
        problem = _chain(ops)
        ours, answer = timed(partial(solve, problem))
        theirs, gap = timed(partial(_solve_plainly, problem))
        faster = ("over " if theirs > CAP_SECONDS else "") + ratio(theirs, ours)
        row(ops, duration(ours), f"{answer.gap:.2%}", duration(theirs), gap, faster)


def _chain(ops: int, seed: int = 0, *, identical: bool = False) -> Problem:
    return Problem.from_data(table(ops, seed=seed, identical=identical))


def _solve_plainly(problem: Problem) -> str:
    """The gap that is reached with one Boolean for each option and each listed pair."""
    model = cp_model.CpModel()
    picked = {c.name: {o.name: model.new_bool_var("") for o in c.options} for c in problem.choices}
    terms = [(o.costs, picked[c.name][o.name]) for c in problem.choices for o in c.options]
    for options in picked.values():
        model.add_exactly_one(options.values())
    for link in problem.links:
        for pair in link.pairs:
            both = model.new_bool_var("")
            model.add_bool_or(
                ~picked[link.first][pair.first], ~picked[link.second][pair.second], both
            )
            terms.append((pair.costs, both))

    def total(name: str, scale: float = 1) -> cp_model.LinearExprT:
        return sum(round(costs[name] * scale) * on for costs, on in terms if name in costs)

    for name, limit in problem.budgets.items():
        model.add(total(name) <= int(limit))
    model.minimize(total("noise", NOISE_SCALE))
    plain = cp_model.CpSolver()
    plain.parameters.relative_gap_limit = problem.gap
    plain.parameters.max_time_in_seconds = CAP_SECONDS
    if plain.solve(model) not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return "no answer"
    return f"{1 - plain.best_objective_bound / plain.objective_value:.2%}"
