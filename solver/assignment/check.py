"""Confirms an answer against the problem as it was written. It shares no code with the solver."""

import math
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quantsat.solver.assignment.columns import Columns
from quantsat.solver.assignment.problem import Assignment, Peak, PeakOverTime, Problem

_ROUNDING = 2e-14


def faults(written: Columns, answer: Assignment) -> Iterator[str]:
    """Each way in which the answer breaks a rule or a demand, or misstates a total."""
    numbers = {name: number for number, name in enumerate(written.labels)}
    labels = {choice: numbers.get(option, -1) for choice, option in answer.picks.items()}
    picked = [labels.get(choice, -1) for choice in written.choices]
    options = written.options == np.repeat(picked, written.option_counts)
    if not options.sum() == len(written.choices) == len(labels):
        yield "the picks are not one option of each choice"
        return

    pairs = np.ones(len(written.firsts), dtype=np.bool_)
    for side, listed in enumerate([written.firsts, written.seconds]):
        picked = [labels[ends[side]] for ends in written.ends]
        pairs &= listed == np.repeat(picked, written.pair_counts)
    for pair in np.flatnonzero(pairs & written.forbidden):
        first, second = written.ends[np.cumsum(written.pair_counts).searchsorted(pair, "right")]
        yield f"a forbidden pair of {first} and {second} is picked"
    yield from _broken_demands(written.demands, answer.picks)
    yield from _wrong_totals(written, np.concatenate([options, pairs]), answer)


def _broken_demands(problem: Problem, picks: dict[str, str]) -> Iterator[str]:
    for group in problem.ties + [group for match in problem.matches for group in match.groups]:
        if len({picks[name] for name in group}) > 1:
            yield f"the choices tied to {group[0]} differ"
    for name, option in problem.pins.items():
        if picks[name] != option:
            yield f"the pin on {name} is broken"
    for restriction in problem.restrictions:
        if any(picks[name] not in allowed for name, allowed in restriction.allowed.items()):
            yield f"{restriction.name} is broken"


def _wrong_totals(written: Columns, picked: NDArray[Any], answer: Assignment) -> Iterator[str]:
    """`picked` says of each option, and then of each pair, whether it is."""
    totals = answer.totals
    problem, paid = written.demands, np.repeat(picked, written.cost_counts)
    costs, amounts = written.costs[paid], written.amounts[paid]
    payers = np.repeat(np.arange(picked.sum()), written.cost_counts[picked])
    own = {name: costs == number for number, name in enumerate(written.cost_names)}

    sums = dict.fromkeys([*problem.budgets, *totals], (0.0, 0.0))
    sums |= {name: _sum(amounts[mask].tolist()) for name, mask in own.items()}
    by_choice = {}
    for name in {peak.cost for peak in problem.peaks}:
        by_payer = np.bincount(payers[own[name]], amounts[own[name]], len(written.choices))
        by_choice[name] = dict(zip(written.choices, by_payer.tolist(), strict=False))
    sums |= {peak.name: _largest_sum(peak, by_choice[peak.cost]) for peak in problem.peaks}
    limits = problem.budgets | {peak.name: peak.limit for peak in problem.peaks}
    for timed in written.peaks_over_time:
        sums[timed.name], limits[timed.name] = _sum([_most_held(timed, answer.picks)]), timed.limit
    for name, (total, magnitude) in sums.items():
        stated = totals.get(name, math.nan)
        if not abs(stated - total) <= _ROUNDING * magnitude:
            yield f"the total of {name} is not {stated}"
        if stated > limits.get(name, math.inf):
            yield f"the budget on {name} is broken"


def _sum(values: list[float]) -> tuple[float, float]:
    """With signs, and without."""
    return math.fsum(values), math.fsum(map(abs, values))


def _largest_sum(peak: Peak, amounts: dict[str, float]) -> tuple[float, float]:
    sums = [_sum([amounts[name] for name in group]) for group in peak.groups or [[]]]
    return max(total for total, _ in sums), max(magnitude for _, magnitude in sums)


def _most_held(peak: PeakOverTime, picks: dict[str, str]) -> float:
    changes: dict[int, Fraction] = defaultdict(Fraction)
    for held in peak.held:
        size = Fraction(held.sizes.get(picks[held.choice], 0))
        changes[held.first] += size
        changes[held.last + 1] -= size
    return float(max(accumulate(changes[step] for step in sorted(changes)), default=0))
