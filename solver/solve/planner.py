"""Solving a priced graph for a goal."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from quantsat.ir.core import Module
from quantsat.solver.assignment import (
    Assignment,
    Choice,
    Link,
    Match,
    Option,
    Pair,
    Peak,
    Problem,
    Restriction,
    solve,
)
from quantsat.solver.errors import ConflictError, WorkLimitError
from quantsat.solver.graph.model import Picks
from quantsat.solver.price.costs import FREE, Costs, Pricer
from quantsat.solver.price.memory import Lifetimes
from quantsat.solver.solve.goal import Goal
from quantsat.solver.solve.groups import single_sites, unconverted_groups
from quantsat.solver.solve.patterns import Patterns
from quantsat.solver.solve.table import ChoiceTable
from quantsat.solver.targets import FLOAT

# Prices are far less exact than this, so proving more on a large graph would only cost time.
_GAP = 0.002
_MOST_SITES_FOR_PROOF = 40
# Sums of shares come out a hair above 1 for a program that is exactly as fast as float.
_ROUNDING = 1 + 1e-9
_SCORE = "score"
_COSTS = (*Costs._fields, _SCORE)


@dataclass(frozen=True)
class Plan:
    picks: Picks
    costs: Costs
    """The predicted totals."""
    assignment: Assignment


class Planner:
    def __init__(
        self, module: Module, pricer: Pricer, patterns: Patterns, work_limit: float
    ) -> None:
        self.pricer, self._work_limit = pricer, work_limit
        self._pins, self._ties = patterns.pins(pricer.graph), patterns.ties(pricer.graph)
        self._lifetimes = Lifetimes(module, pricer)
        self._tables: dict[tuple[bool, bool], ChoiceTable] = {}

    def solve(self, goal: Goal, *, explain: bool = True) -> Plan:
        """Raises `ConflictError`, whose budgets are named and valued as costs."""
        if goal.objective == "memory":
            return self._least_memory(goal, explain)
        if "memory" in goal.limits and (plan := self._fitting_by_itself(goal)):
            return plan
        if self.pricer.graph.target.conversions == "last-resort":
            # A plan with nothing forced beats all others. Looking among those alone is far
            # quicker, as whole groups of sites are then one choice.
            with suppress(ConflictError, WorkLimitError):
                return self._plan(goal, unforced=True, explain=False)
        return self._plan(goal, unforced=False, explain=explain)

    def _plan(self, goal: Goal, *, unforced: bool, explain: bool) -> Plan:
        table = self._table(unforced, counts_memory="memory" in goal.limits)
        answer = solve(self._problem(table, goal, unforced), explain=explain)
        picks = table.picks(answer.picks)
        totals = Costs(*(answer.totals.get(name, 0) for name in Costs._fields))
        latency, memory = totals.latency / _ROUNDING**2, self._lifetimes.peak_bytes(picks)
        return Plan(picks, totals._replace(latency=latency, memory=memory), answer)

    def _fitting_by_itself(self, goal: Goal) -> Plan | None:
        """The best plan with memory set aside, if it fits. Planning for memory takes far longer."""
        others = dict(goal.limits)
        most = others.pop("memory")
        with suppress(ConflictError, WorkLimitError):
            plan = self.solve(goal.within(others), explain=False)
            if plan.costs.memory <= most:
                return plan
        return None

    def _least_memory(self, goal: Goal, explain: bool) -> Plan:
        """A peak is no sum to minimize, but its least is the nearest value to a limit of 0."""
        balanced, limits = replace(goal, objective="balanced"), dict(goal.limits)
        try:
            return self.solve(balanced.within(limits | {"memory": 0}))
        except ConflictError as error:
            if "memory" in error.nearest:
                limits["memory"] = error.nearest["memory"]
        return self.solve(balanced.within(limits), explain=explain)

    def _table(self, unforced: bool, counts_memory: bool) -> ChoiceTable:
        if (key := (unforced, counts_memory)) not in self._tables:
            groups = (unconverted_groups if unforced else single_sites)(self.pricer.graph)
            lifetimes = self._lifetimes if counts_memory else None
            self._tables[key] = ChoiceTable(self.pricer, groups, lifetimes)
        return self._tables[key]

    def _problem(self, table: ChoiceTable, goal: Goal, unforced: bool) -> Problem:
        budgets: dict[str, float] = {
            name: limit * (_ROUNDING if name == "latency" else 1)
            for name, limit in goal.limits.items()
        }
        if unforced:
            budgets["forced"] = 0
        peaks = []
        if (limit := budgets.pop("memory", None)) is not None:
            peaks.append(Peak(name="memory", cost="memory", limit=limit, groups=table.live_groups))
        choices, links = _scored(table, goal)
        choice_of = table.choice_of
        return Problem(
            choices=choices,
            links=links,
            restrictions=[
                Restriction(name=name, allowed={choice_of[s]: [k] for s, k in pinned.items()})
                for name, pinned in self._pins.items()
            ],
            matches=[
                Match(name=name, groups=[[choice_of[site] for site in each] for each in groups])
                for name, groups in self._ties.items()
            ],
            budgets=budgets,
            peaks=peaks,
            minimize=_SCORE,
            gap=_GAP if goal.limits and len(choice_of) > _MOST_SITES_FOR_PROOF else 0,
            work_limit=self._work_limit,
        )


def _scored(table: ChoiceTable, goal: Goal) -> tuple[list[Choice], list[Link]]:
    """The table in the solver's terms, with the goal's score as one more cost."""
    forced_weight = _score_spread(table, goal)

    @cache  # Many options cost the same, and can share one dict.
    def named(costs: Costs) -> dict[str, float]:
        amounts = (*costs, goal.score(costs) + costs.forced * forced_weight)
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
    """More than any two picks' scores can differ by, to weigh what is forced above all else."""
    entries: list[Iterable[Costs | None]] = [each.values() for each in table.choices.values()]
    entries += [pairs.values() for pairs in table.links.values()]
    worst = (max([abs(goal.score(each or FREE)) for each in entry]) for entry in entries)
    return 2 * sum(worst) or 1.0
