"""Confirms an answer against the problem as it was written. It shares no code with the solver."""

import math
from collections import defaultdict
from collections.abc import Iterator

from quantsat.solver.assignment.problem import Assignment, Problem

_ROUNDING = 2e-14


def faults(problem: Problem, answer: Assignment) -> Iterator[str]:
    """Each way in which the answer breaks a rule or a demand, or misstates a total."""
    picks = answer.picks
    options = {c.name: o for c in problem.choices for o in c.options if o.name == picks.get(c.name)}
    if len(options) != len(problem.choices) or len(picks) != len(options):
        yield "the picks are not one option of each choice"
        return

    paid = [option.costs for option in options.values()]
    for link in problem.links:
        first, second = picks[link.first], picks[link.second]
        for pair in link.pairs:
            if pair.first == first and pair.second == second:
                paid.append(pair.costs)
                if pair.forbidden:
                    yield f"a forbidden pair of {link.first} and {link.second} is picked"
    for group in problem.ties + [group for match in problem.matches for group in match.groups]:
        if len({picks[name] for name in group}) > 1:
            yield f"the choices tied to {group[0]} differ"
    for name, option in problem.pins.items():
        if picks[name] != option:
            yield f"the pin on {name} is broken"
    for restriction in problem.restrictions:
        if any(picks[name] not in allowed for name, allowed in restriction.allowed.items()):
            yield f"{restriction.name} is broken"

    terms: dict[str, list[float]] = defaultdict(list)
    for costs in paid:
        for name, value in costs.items():
            terms[name].append(value)
    sums = {name: [terms[name]] for name in [*terms, *problem.budgets, *answer.totals]}
    for peak in problem.peaks:
        groups = peak.groups or [[]]
        sums[peak.name] = [[options[name].costs.get(peak.cost, 0) for name in g] for g in groups]
    limits = problem.budgets | {peak.name: peak.limit for peak in problem.peaks}
    for name, lists in sums.items():
        stated = answer.totals.get(name, math.nan)
        error = _ROUNDING * max(math.fsum(map(abs, values)) for values in lists)
        if not abs(stated - max(map(math.fsum, lists))) <= error:
            yield f"the total of {name} is not {stated}"
        if stated > limits.get(name, math.inf):
            yield f"the budget on {name} is broken"
