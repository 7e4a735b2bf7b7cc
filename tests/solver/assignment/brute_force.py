"""Small random problems, and their answers by trying every pick in exact arithmetic."""

import itertools
import random
from fractions import Fraction

from quantsat.solver.assignment import Problem

COSTS = ["a", "b", "c"]
DRAWS = {
    "whole": lambda rng: rng.randint(0, 9),
    "decimal": lambda rng: round(rng.uniform(-2, 5), 1),
    "real": lambda rng: rng.uniform(-1, 3),
    "wide": lambda rng: 10 ** rng.uniform(-6, 6),
    "wide and signed": lambda rng: rng.choice([1, 1, -1]) * 10 ** rng.uniform(-6, 6),
}


def problem_of(**fields):
    return Problem.from_data(fields)


def random_problem(seed, kind, most_choices=6):
    rng = random.Random(f"{kind} {seed}")

    def costs(chance):
        return {name: DRAWS[kind](rng) for name in COSTS if rng.random() < chance}

    def some(items, least, most):
        return rng.sample(list(items), min(rng.randint(least, most), len(items)))

    options = {f"n{i}": some("wxyz", 1 + (i < 3), 3) for i in range(rng.randint(2, most_choices))}
    data = {
        "choices": [
            {"name": name, "options": [{"name": o, "costs": costs(0.85)} for o in own]}
            for name, own in options.items()
        ],
        "links": [
            {
                "first": first,
                "second": second,
                "pairs": [
                    {"first": a, "second": b, "costs": costs(0.4), "forbidden": rng.random() < 0.1}
                    for a, b in itertools.product(options[first], options[second])
                    if rng.random() < 0.6
                ],
            }
            for first, second in (some(options, 2, 2) for _ in range(rng.randint(0, 9)))
        ],
    }
    data["choices"][0]["options"][0]["costs"] = costs(1)
    data["ties"] = [some(options, 2, 3) for _ in range(rng.choice([0, 0, 0, 1, 2]))]
    data["pins"] = {name: rng.choice(options[name]) for name in some(options, 0, 1)}
    if rng.random() < 0.25:
        allowed = {name: some(options[name], 1, 2) for name in some(options, 1, 3)}
        data["restrictions"] = [{"name": "only", "allowed": allowed}]
    if rng.random() < 0.15:
        data["matches"] = [{"name": "same", "groups": [some(options, 2, 2) for _ in range(2)]}]
    if rng.random() < 0.4:
        groups = [some(options, 1, 4) for _ in range(rng.randint(1, 4))]
        data["peaks"] = [{"name": "peak", "cost": "c", "limit": 0, "groups": groups}]
    data["minimize"] = rng.choice(["a", "a", "a", "b", None])

    # Limits are totals that some pick reaches, so that they are tight and often met exactly.
    totals = [totals for _, totals in every_pick(problem_of(**data), kind)]

    def limit(name):
        return float(rng.choice(totals)[name]) if totals else 0

    data["budgets"] = {name: limit(name) for name in some(COSTS, 0, 3)}
    for peak in data.get("peaks", []):
        peak["limit"] = limit("peak")
    return problem_of(**data)


def exact(value, kind):
    return Fraction(repr(value)) if kind == "decimal" else Fraction(value)


def every_pick(problem, kind):
    """Each pick that has no forbidden pair, with its totals."""
    names = [choice.name for choice in problem.choices]
    for options in itertools.product(*(choice.options for choice in problem.choices)):
        picked = dict(zip(names, options, strict=True))
        pairs = [
            pair
            for link in problem.links
            for pair in link.pairs
            if (pair.first, pair.second) == (picked[link.first].name, picked[link.second].name)
        ]
        if any(pair.forbidden for pair in pairs):
            continue

        def total(items, name):
            return sum(exact(item.costs[name], kind) for item in items if name in item.costs)

        totals = {name: total([*options, *pairs], name) for name in COSTS}
        for peak in problem.peaks:
            totals[peak.name] = max(total([picked[n] for n in g], peak.cost) for g in peak.groups)
        yield {name: option.name for name, option in picked.items()}, totals


def broken_demands(problem, picks, totals):
    def differ(group):
        return len({picks[name] for name in group}) > 1

    limits = problem.budgets | {peak.name: peak.limit for peak in problem.peaks}
    return {
        *(f"budgets.{name}" for name, limit in limits.items() if float(totals[name]) > limit),
        *(f"pins.{name}" for name, option in problem.pins.items() if picks[name] != option),
        *(f"ties.{index}" for index, group in enumerate(problem.ties) if differ(group)),
        *(match.name for match in problem.matches if any(map(differ, match.groups))),
        *(
            restriction.name
            for restriction in problem.restrictions
            if any(picks[name] not in allowed for name, allowed in restriction.allowed.items())
        ),
    }
