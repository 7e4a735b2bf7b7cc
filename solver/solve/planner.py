"""Solving a priced graph for a goal."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from quantsat.ir.core import Module
from quantsat.solver.assignment import Assignment, Match, Peak, Problem, Restriction, solve
from quantsat.solver.errors import ConflictError, WorkLimitError
from quantsat.solver.graph.model import Picks
from quantsat.solver.price.costs import FREE, Costs, Pricer
from quantsat.solver.price.memory import Span, peak_of, spans
from quantsat.solver.solve.goal import Goal
from quantsat.solver.solve.patterns import Patterns
from quantsat.solver.solve.table import Table
from quantsat.solver.targets import FLOAT

# Prices are far less exact than this, so proving more on a large graph would only cost time.
_GAP = 0.002
_MOST_SITES_FOR_PROOF = 40
# Sums of shares come out a hair above 1 for a program that is exactly as fast as float.
_ROUNDING = 1 + 1e-9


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
        self.pricer, self._module, self._work_limit = pricer, module, work_limit
        self._pins, self._ties = patterns.pins(pricer.graph), patterns.ties(pricer.graph)

    def solve(self, goal: Goal, *, explain: bool = True) -> Plan:
        """Raises `ConflictError`, whose budgets are named and valued as costs."""
        if goal.objective == "memory":
            return self._least_memory(goal, explain)
        table = self._table_with_memory if "memory" in goal.limits else self._table
        answer = self._answer(self._problem(table, goal), explain)
        picks = {
            site: next(each for each in site.kernels if each.name == answer.picks[name])
            for site, name in table.names.items()
        }
        totals = Costs(*(answer.totals.get(name, 0) for name in Costs._fields))
        latency = totals.latency / _ROUNDING**2
        return Plan(picks, totals._replace(latency=latency, memory=self._peak_bytes(picks)), answer)

    def _answer(self, problem: Problem, explain: bool) -> Assignment:
        if problem.budgets and self.pricer.graph.target.conversions == "last-resort":
            # Ruling out what is shunned leaves a far smaller search than weighing it does.
            unforced = problem.model_copy(update={"budgets": problem.budgets | {"forced": 0}})
            with suppress(ConflictError, WorkLimitError):
                return solve(unforced, explain=False)
        return solve(problem, explain=explain)

    def _least_memory(self, goal: Goal, explain: bool) -> Plan:
        """A peak is no sum to minimize, but its least is the nearest value to a limit of 0."""
        balanced = replace(goal, objective="balanced")
        try:
            return self.solve(balanced.within({**goal.limits, "memory": 0}))
        except ConflictError as error:
            least = {"memory": error.nearest["memory"]} if "memory" in error.nearest else {}
        return self.solve(balanced.within({**goal.limits, **least}), explain=explain)  # type: ignore[dict-item]

    @cached_property
    def _spans(self) -> list[Span]:
        return list(spans(self._module, self.pricer.graph))

    @cached_property
    def _table(self) -> Table:
        return Table(self.pricer)

    @cached_property
    def _table_with_memory(self) -> Table:
        return Table(self.pricer, self._spans)

    def _problem(self, table: Table, goal: Goal) -> Problem:
        worst_case = _worst_score(table, goal)

        def costs_of(costs: Costs) -> dict[str, float]:
            score = goal.score(costs) + costs.forced * worst_case
            named = (*zip(Costs._fields, costs, strict=True), ("score", score))
            return {name: amount for name, amount in named if amount}

        choices = [
            {"name": name, "options": [{"name": k, "costs": costs_of(v)} for k, v in each.items()]}
            for name, each in table.choices.items()
        ]
        # The solver takes a cost that nothing lists for a typo.
        nothing = dict.fromkeys([*Costs._fields, "score"], 0)
        choices.append({"name": "nothing", "options": [{"name": FLOAT, "costs": nothing}]})
        links = [
            {
                "first": first,
                "second": second,
                "pairs": [
                    {"first": a, "second": b, "costs": costs_of(v or FREE), "forbidden": v is None}
                    for (a, b), v in pairs.items()
                ],
            }
            for first, second, pairs in table.links
        ]
        budgets = {
            name: limit * (_ROUNDING if name == "latency" else 1)
            for name, limit in goal.limits.items()
        }
        peaks = []
        if (limit := budgets.pop("memory", None)) is not None:
            peaks.append(Peak(name="memory", cost="memory", limit=limit, groups=table.live_groups))
        return Problem.model_validate(
            {
                "choices": choices,
                "links": links,
                "restrictions": [
                    Restriction(name=name, allowed={table.names[s]: [k] for s, k in pinned.items()})
                    for name, pinned in self._pins.items()
                ],
                "matches": [
                    Match(name=name, groups=[[table.names[s] for s in each] for each in groups])
                    for name, groups in self._ties.items()
                ],
                "budgets": budgets,
                "peaks": peaks,
                "minimize": "score",
                "gap": _GAP if goal.limits and len(table.names) > _MOST_SITES_FOR_PROOF else 0,
                "work_limit": self._work_limit,
            }
        )

    def _peak_bytes(self, picks: Picks) -> float:
        graph = self.pricer.graph

        def held_bytes(span: Span) -> float:
            source = graph.sources.get(span.value)
            computed = source.format_in(picks[source.site]) if source and source.site else FLOAT
            if span.copy is None:
                return self.pricer.live_bytes(span.value, computed)
            if span.copy == computed:
                return 0
            uses = graph.uses[span.value]
            is_taken = (span.copy == FLOAT and graph.has_float_user(span.value)) or any(
                use.site and use.format_in(picks[use.site]) == span.copy for use in uses
            )
            return self.pricer.live_bytes(span.value, span.copy) if is_taken else 0

        return peak_of((span, held_bytes(span)) for span in self._spans)


def _worst_score(table: Table, goal: Goal) -> float:
    """More than any two picks' scores can differ by, to weigh what is forced above all else."""
    entries: list[Iterable[Costs | None]] = [each.values() for each in table.choices.values()]
    entries += [pairs.values() for _, _, pairs in table.links]
    worst = (max(abs(goal.score(each or FREE)) for each in entry) for entry in entries)
    return 2 * sum(worst) or 1.0
