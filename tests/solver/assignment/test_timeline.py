"""Peaks over time, checked by trying every pick at every step."""

import itertools
import random

import pytest

from quantsat.solver.assignment import (
    Choice,
    Held,
    Option,
    PeakOverTime,
    TimedProblem,
    solve,
    timeline,
)
from quantsat.solver.errors import ConflictError

OPTIONS, STEPS = "abc", 12


def most_held(held, picks):
    return max(
        sum(each.sizes.get(picks[each.choice], 0) for each in held if each.first <= at <= each.last)
        for at in range(STEPS)
    )


@pytest.mark.parametrize("few", [0, 100], ids=["watched as needed", "all watched"])
def test_optima_and_nearest_values_are_exact(few, monkeypatch):
    monkeypatch.setattr(timeline, "_FEW_AT_ONCE", few)
    monkeypatch.setattr(timeline, "_ROUND_SHARE", 1)
    for seed in range(80):
        rng, names = random.Random(seed), "vwxyz"
        noise = {name: {option: rng.randint(0, 20) for option in OPTIONS} for name in names}
        held = [
            Held(
                rng.choice(names),
                *sorted(rng.choices(range(STEPS), k=2)),
                {option: rng.randint(0, 40) / 4 for option in rng.sample(OPTIONS, 2)},
            )
            for _ in range(rng.randint(0, 14))
        ]
        every = [dict(zip(names, p, strict=True)) for p in itertools.product(OPTIONS, repeat=5)]
        totals = [(sum(noise[c][p[c]] for c in p), most_held(held, p)) for p in every]
        least = min(peak for _, peak in totals)
        limit = least + rng.choice([-1, 0, 0.25, 2, 6])
        problem = TimedProblem(
            [Choice(c, [Option(o, {"noise": noise[c][o]}) for o in OPTIONS]) for c in names],
            minimize="noise",
            peaks_over_time=[PeakOverTime("live", limit, held)],
        )
        if limit >= least:
            answer = solve(problem)
            assert answer.totals["noise"] == min(total for total, peak in totals if peak <= limit)
            assert answer.totals["live"] == most_held(held, answer.picks) <= limit
        elif limit >= 0:
            with pytest.raises(ConflictError) as caught:
                solve(problem)
            assert caught.value.nearest == {"live": least}


def test_thousands_held_at_once_take_little_work():
    count = 5000
    choices = [Choice(str(n), [Option("a"), Option("b", {"noise": n})]) for n in range(count)]
    held = [Held(str(n), 0, n, {"a": 2, "b": 1}) for n in range(count)]
    held += [Held("0", n, n, {"a": 1, "b": 1}) for n in range(count)]
    peak = PeakOverTime("live", count * 3 // 2 + 1, held)
    problem = TimedProblem(choices, minimize="noise", work_limit=1, peaks_over_time=[peak])
    assert solve(problem).totals == {"noise": sum(range(count // 2)), "live": peak.limit}
