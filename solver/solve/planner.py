"""Solving a priced graph for a goal."""

from contextlib import suppress
from dataclasses import dataclass, replace

from quantsat.ir.core import Module
from quantsat.solver.assignment import Assignment, solve
from quantsat.solver.errors import ConflictError, WorkLimitError
from quantsat.solver.graph.model import Picks
from quantsat.solver.price.costs import Costs, Pricer
from quantsat.solver.price.memory import Lifetimes
from quantsat.solver.solve.goal import Goal
from quantsat.solver.solve.groups import single_sites, unconverted_groups
from quantsat.solver.solve.patterns import Patterns
from quantsat.solver.solve.problem import problem_for, total_costs
from quantsat.solver.solve.table import ChoiceTable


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
        self._patterns, self._lifetimes = patterns, Lifetimes(module, pricer)
        self.forget_kernels()

    def solve(self, goal: Goal, *, explain: bool = True) -> Plan:
        """Raises `ConflictError`, whose budgets are named and valued as costs."""
        if goal.objective == "memory":
            return self._least_memory(goal, explain)
        if "memory" in goal.limits and (plan := self._fitting_by_itself(goal)):
            return plan
        if self.pricer.graph.target.conversions == "last-resort":
            # A plan with no penalty beats all others. Looking among those alone is far
            # quicker, as whole groups of sites are then one choice.
            with suppress(ConflictError, WorkLimitError):
                return self._plan(goal, unpenalized=True, explain=False)
        return self._plan(goal, unpenalized=False, explain=explain)

    def forget_kernels(self) -> None:
        """Call this once the graph's sites have lost some."""
        self.pins = self._patterns.pins(self.pricer.graph)
        self._ties = self._patterns.ties(self.pricer.graph)
        self._tables: dict[tuple[bool, bool], ChoiceTable] = {}

    def _plan(self, goal: Goal, *, unpenalized: bool, explain: bool) -> Plan:
        table = self._table(unpenalized, counts_memory="memory" in goal.limits)
        problem = problem_for(
            table, goal, self.pins, self._ties, self._work_limit, unpenalized=unpenalized
        )
        answer = solve(problem, explain=explain)
        picks = table.picks(answer.picks)
        memory = self._lifetimes.peak_bytes(picks)
        return Plan(picks, total_costs(answer)._replace(memory=memory), answer)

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

    def _table(self, unpenalized: bool, counts_memory: bool) -> ChoiceTable:
        if (key := (unpenalized, counts_memory)) not in self._tables:
            groups = (unconverted_groups if unpenalized else single_sites)(self.pricer.graph)
            lifetimes = self._lifetimes if counts_memory else None
            self._tables[key] = ChoiceTable(self.pricer, groups, lifetimes)
        return self._tables[key]
