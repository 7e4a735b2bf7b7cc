"""The assignment solver alone, and beside its own CP-SAT model without the presolve."""

import statistics
from functools import partial

from benchmarks.inputs.cost_tables import table
from benchmarks.measure import timed
from benchmarks.plan import Plan
from benchmarks.tables import duration, header, ratio, row
from quantsat.solver.assignment import Problem, solve
from quantsat.solver.assignment.columns import Columns
from quantsat.solver.assignment.cpsat import decide
from quantsat.solver.assignment.space import Space
from quantsat.solver.assignment.table import Table
from quantsat.solver.assignment.work import Work

SEEDS = range(3)
WORK_LIMIT = 20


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
    """The same chains, with the presolve and without. Without it, CP-SAT gets the solver's own
    model of the whole problem, with the same parameters and gap, and a limit on its work.
    """
    header("Ops", "With the presolve", "Gap", f"Without, up to {WORK_LIMIT} units", "Gap", "Ratio")
    solve(_chain(100))
    for ops in plan.sizes or (100, 1000):
        problem, work = _chain(ops), Work(WORK_LIMIT)
        ours, answer = timed(partial(solve, problem))
        whole, gap = timed(partial(_solve_whole, problem, work))
        faster = ("over " if work.exhausted else "") + ratio(whole, ours)
        row(ops, duration(ours), f"{answer.gap:.2%}", duration(whole), gap, faster)


def _chain(ops: int, seed: int = 0, *, identical: bool = False) -> Problem:
    return Problem.from_data(table(ops, seed=seed, identical=identical))


def _solve_whole(problem: Problem, work: Work) -> str:
    """The gap that is reached."""
    whole = Table(Columns.of(problem))
    assert whole.objective is not None
    rows = [each for budget in whole.budgets for each in budget.rows]
    objective = whole.objective.row()
    outcome = decide(Space(whole.layout, whole.allowed, rows), objective, problem.gap, work)
    if outcome.picked is None:
        return "no answer"
    return f"{whole.objective.gap(objective.total(outcome.picked), outcome.bound):.2%}"
