"""Solving, measuring and correcting the prices, until a real model meets the goal."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from quantsat.solver.errors import ConflictError
from quantsat.solver.solve.goal import Goal
from quantsat.solver.solve.planner import Plan, Planner
from quantsat.solver.solve.resources import RESOURCES, Cost
from quantsat.solver.verify.candidates import Candidate
from quantsat.solver.verify.repricing import Repricing

Limits = Mapping[Cost, float]

_MOST_ROUNDS = 7
_MOST_REFINEMENTS = 2
_BINDING, _FAR_WITHIN = 0.8, 0.4
# A model that gives NaN has noise without measure, which says little of how far off it is.
_DEEPEST_CORRECTION = 0.01


@dataclass(frozen=True)
class _Outcome:
    best: Candidate | None
    limits: Limits
    """The last limits on predicted costs."""
    last: Candidate | None


class Search:
    def __init__(
        self,
        planner: Planner,
        verify: Callable[[Plan, float], Candidate],
        blame: Callable[[Candidate], bool],
        reprice: Repricing,
    ) -> None:
        """`verify` gets the most bytes that are of use. `blame` rules out a kernel that a
        candidate shows to be bad, and says whether it did."""
        self._planner, self._verify, self._blame = planner, verify, blame
        self._reprice = reprice
        self.extremes: dict[Cost, Candidate] = {}
        """After a conflict, the candidate that does best on each of its budgets."""

    def run(self, goal: Goal) -> Candidate:
        """The best verified candidate, or a `ConflictError` with `extremes`.

        Asking for what one of those reaches repeats its search, so it is sure to work.
        """
        solve = partial(self._solve, goal)
        outcome = self._pursue(goal, solve)
        if outcome.best:
            return outcome.best
        conflict = self._conflict(goal, outcome)
        for budget in goal.limits:
            if f"budgets.{budget}" not in conflict:
                continue
            extreme = self._pursue(goal.toward(budget), partial(self._extreme, goal, budget)).best
            if extreme is None:
                continue
            if not goal.missed_by(extreme.costs):
                # The prices were wrong to rule the goal out. Corrected, they may do better still.
                better = self._pursue(goal, solve, _corrected(goal, [extreme])).best
                return _best_of(goal, extreme, better)
            self.extremes[budget] = extreme
        raise ConflictError("the demands cannot be met", conflict)

    def _pursue(
        self, goal: Goal, solve: Callable[[Limits], Plan], limits: Limits | None = None
    ) -> _Outcome:
        """Solve, verify and correct the limits, until a model fits its budgets without waste."""
        if limits is None:
            limits = {
                name: limit * RESOURCES[name].first_guess for name, limit in goal.limits.items()
            }
        self._reprice.forget()  # Asking for a nearest value must repeat the pursuit that found it.
        best, refinements = None, 0
        tried: list[Candidate] = []
        for _ in range(_MOST_ROUNDS):
            try:
                candidate = self._verified(goal, partial(solve, limits))
            except ConflictError:
                break
            missed = goal.missed_by(candidate.costs)
            tried.append(candidate)
            if not missed:
                best = _best_of(goal, candidate, best)
            is_settled = not missed and not _has_room(goal, limits, candidate)
            is_spent = best and refinements >= _MOST_REFINEMENTS and not _is_far_within(goal, best)
            if is_settled or is_spent:
                break
            refinements += best is not None
            limits = _corrected(goal, tried)
        return _Outcome(best, limits, tried[-1] if tried else None)

    def _verified(self, goal: Goal, solve: Callable[[], Plan]) -> Candidate:
        """A candidate that owes no noise that matters to a layer that was priced wrongly."""
        while True:
            candidate = self._verify(solve(), goal.limits.get("bytes", math.inf))
            matters = goal.objective == "fidelity" or "noise" in goal.missed_by(candidate.costs)
            if not (matters and (self._blame(candidate) or self._reprice(candidate))):
                return candidate

    def _solve(self, goal: Goal, limits: Limits) -> Plan:
        if goal.objective == "fidelity":
            # The least noise needs no limit, and a noisy model's prediction is too high for one.
            limits = {budget: limit for budget, limit in limits.items() if budget != "noise"}
        return self._planner.solve(goal.within(limits), explain=False)

    def _extreme(self, goal: Goal, budget: Cost, limits: Limits) -> Plan:
        """Of the plans that do all but best on one budget, the best for the goal's objective."""
        least = getattr(self._solve(goal.toward(budget), limits).costs, budget)
        return self._solve(goal, {**limits, budget: least * (1 + RESOURCES[budget].caution / 2)})

    def _conflict(self, goal: Goal, outcome: _Outcome) -> list[str]:
        """The solver's conflict, or if only the real models failed, the budgets that bound them."""
        try:
            self._planner.solve(goal.within(outcome.limits))
        except ConflictError as error:
            return error.conflict
        reached = outcome.last.costs if outcome.last else None
        return [
            f"budgets.{budget}"
            for budget, limit in goal.limits.items()
            if reached is None or getattr(reached, budget) > limit * _BINDING
        ]


def _best_of(goal: Goal, candidate: Candidate, other: Candidate | None) -> Candidate:
    def score(each: Candidate) -> float:
        # By what was demanded, a nearest value would be judged otherwise once it is asked for.
        is_measured = bool(each.verdict.outputs)
        return goal.score(
            each.costs._replace(noise=each.verdict.noise) if is_measured else each.costs
        )

    return other if other and score(other) <= score(candidate) else candidate


def _is_far_within(goal: Goal, candidate: Candidate) -> bool:
    """Whether it gives away so much of the noise that is allowed that more rounds will pay."""
    limit = goal.limits.get("noise", 0) * (goal.objective != "fidelity")
    return candidate.costs.noise < _FAR_WITHIN * limit


def _has_room(goal: Goal, limits: Limits, candidate: Candidate) -> bool:
    """Whether a budget held the solver back that the real model is well within."""
    return any(
        getattr(candidate.costs, budget) < limit * (1 - RESOURCES[budget].room)
        and getattr(candidate.plan.costs, budget) > limits[budget] * (1 - RESOURCES[budget].room)
        for budget, limit in goal.limits.items()
        if (budget, goal.objective) != ("noise", "fidelity")
    )


def _corrected(goal: Goal, tried: Sequence[Candidate]) -> Limits:
    """Limits on predicted costs under which the real ones should just fit."""
    return {
        budget: _corrected_limit(
            limit,
            [(getattr(each.plan.costs, budget), getattr(each.costs, budget)) for each in tried],
            RESOURCES[budget].caution,
        )
        for budget, limit in goal.limits.items()
    }


def _corrected_limit(limit: float, seen: Sequence[tuple[float, float]], caution: float) -> float:
    """`seen` pairs each candidate's predicted cost with its measured one."""
    predicted, measured = seen[-1]
    if not predicted or not measured or predicted == measured:
        return limit
    missed = [prediction for prediction, real in seen if real > limit]
    # Each miss doubles the caution, so that the search comes to an end.
    caution = 1 + caution * 2 ** max(len(missed) - 1, 0)
    scaled = predicted * max(limit / measured, _DEEPEST_CORRECTION) / caution
    if not missed:
        return float(scaled)
    met = max((each for each, real in seen if real <= limit and each < min(missed)), default=0)
    if scaled < min(missed) / caution and (scaled > met or measured <= limit):
        return float(scaled)
    # Scaling would lead back to a miss or to the nearest success, so go halfway between them.
    return float(math.sqrt(met * min(missed)) or min(missed) / caution)
