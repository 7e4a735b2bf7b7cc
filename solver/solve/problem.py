"""A table of choices and a goal, as a problem for the assignment solver."""

from collections.abc import Iterable
from functools import cache

from quantsat.solver.assignment import (
    Assignment,
    Choice,
    Link,
    Match,
    Option,
    Pair,
    PeakOverTime,
    Problem,
    Restriction,
    TimedProblem,
)
from quantsat.solver.price.costs import FREE, Costs
from quantsat.solver.solve.goal import Goal
from quantsat.solver.solve.patterns import Pins, Ties
from quantsat.solver.solve.table import ChoiceTable
from quantsat.solver.targets import FLOAT

# Prices are far less exact than this, so proving more on a large graph would only cost time.
_GAP, _GAP_IN_NOISE = 0.002, 0.02  # The second is 0.1 dB.
_MOST_SITES_FOR_PROOF = 40
# Sums of shares come out a hair above 1 for a program that is exactly as fast as float.
_ROUNDING = 1 + 1e-9
_SCORE = "score"
_COSTS = (*Costs._fields, _SCORE)


def problem_for(
    table: ChoiceTable, goal: Goal, pins: Pins, ties: Ties, work_limit: float, *, unpenalized: bool
) -> Problem:
    """With `unpenalized`, any penalty is ruled out. Otherwise it outweighs any score."""
    budgets: dict[str, float] = {
        name: limit * (_ROUNDING if name == "latency" else 1) for name, limit in goal.limits.items()
    }
    if unpenalized:
        budgets["penalty"] = 0
    peaks = []
    if (limit := budgets.pop("memory", None)) is not None:
        peaks.append(PeakOverTime("memory", limit, table.held))
    choices, links = _scored(table, goal)
    choice_of = table.choice_of
    gap = _GAP_IN_NOISE if goal.objective == "fidelity" else _GAP
    return TimedProblem(
        choices=choices,
        links=links,
        restrictions=[
            Restriction(name, {choice_of[site]: [kernel] for site, kernel in pinned.items()})
            for name, pinned in pins.items()
        ],
        matches=[
            Match(name, [[choice_of[site] for site in group] for group in groups])
            for name, groups in ties.items()
        ],
        budgets=budgets,
        peaks_over_time=peaks,
        minimize=_SCORE,
        gap=gap if goal.limits and len(choice_of) > _MOST_SITES_FOR_PROOF else 0,
        work_limit=work_limit,
    )


def total_costs(answer: Assignment) -> Costs:
    """The answer's totals, with its latency back within the limit that the goal stated."""
    totals = Costs(*(answer.totals.get(name, 0) for name in Costs._fields))
    return totals._replace(latency=totals.latency / _ROUNDING**2)


def _scored(table: ChoiceTable, goal: Goal) -> tuple[list[Choice], list[Link]]:
    """The table in the solver's terms, with the goal's score as one more cost."""
    penalty_weight = _score_spread(table, goal)

    @cache  # Many options cost the same, and can share one dict.
    def named(costs: Costs) -> dict[str, float]:
        amounts = (*costs, goal.score(costs) + costs.penalty * penalty_weight)
        return {name: amount for name, amount in zip(_COSTS, amounts, strict=True) if amount}

    choices = [
        Choice(name=name, options=[Option(name=k, costs=named(v)) for k, v in options.items()])
        for name, options in table.choices.items()
    ]
    # The solver takes a cost that no option lists for a typo.
    nothing = Option(name=FLOAT, costs=dict.fromkeys(_COSTS, 0))
    choices.append(Choice(name="nothing", options=[nothing]))
    links = [
        Link(
            first=first,
            second=second,
            pairs=[
                Pair(first=a, second=b, costs=named(costs or FREE), forbidden=costs is None)
                for (a, b), costs in pairs.items()
            ],
        )
        for (first, second), pairs in table.links.items()
    ]
    return choices, links


def _score_spread(table: ChoiceTable, goal: Goal) -> float:
    """More than any two picks' scores can differ by, to weigh a penalty above all else."""
    entries: list[Iterable[Costs | None]] = [each.values() for each in table.choices.values()]
    entries += [pairs.values() for pairs in table.links.values()]
    worst = (max([abs(goal.score(each or FREE)) for each in entry]) for entry in entries)
    return 2 * sum(worst) or 1.0
