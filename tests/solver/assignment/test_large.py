"""Problems too large for brute force, checked against HiGHS."""

import itertools
import random
import tracemalloc

import pytest
from msgspec.structs import replace
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import dok_array

from benchmarks.inputs.cost_tables import FORMATS, table
from quantsat.solver.assignment import solve
from quantsat.solver.errors import ConflictError, WorkLimitError
from tests.solver.assignment.brute_force import problem_of


def chain(ops, seed=0, *, identical=False, **fields):
    return table(ops, seed=seed, identical=identical) | fields


def least_by_highs(problem):
    columns = {}
    rows = []

    def column(*key):
        return columns.setdefault(key, len(columns))

    costs = {column(c.name, o.name): o.costs for c in problem.choices for o in c.options}
    rows += [({column(c.name, o): 1 for o in FORMATS}, 1, 1) for c in problem.choices]
    for at, link in enumerate(problem.links):
        costs |= {column(at, pair.first, pair.second): pair.costs for pair in link.pairs}
        for a in FORMATS:
            rows.append(
                ({column(at, a, b): 1 for b in FORMATS} | {column(link.first, a): -1}, 0, 0)
            )
            rows.append(
                ({column(at, b, a): 1 for b in FORMATS} | {column(link.second, a): -1}, 0, 0)
            )
    for first, *others in problem.ties:
        for other, name in itertools.product(others, FORMATS):
            rows.append(({column(first, name): 1, column(other, name): -1}, 0, 0))
    for name, limit in problem.budgets.items():
        rows.append(({at: own.get(name, 0) for at, own in costs.items()}, 0, limit))
    for peak in problem.peaks:
        for group in peak.groups:
            members = [column(choice, name) for choice in group for name in FORMATS]
            rows.append(({at: costs[at][peak.cost] for at in members}, 0, peak.limit))

    matrix = dok_array((len(rows), len(columns)))
    for index, (terms, _, _) in enumerate(rows):
        matrix[index, list(terms)] = list(terms.values())
    _, lower, upper = zip(*rows, strict=True)
    objective = [costs.get(at, {}).get(problem.minimize, 0) for at in range(len(columns))]
    constraints = LinearConstraint(matrix, lower, upper)
    return milp(objective, constraints=constraints, integrality=1, options={"mip_rel_gap": 0}).fun


def names(ops):
    return [f"op{op}" for op in ops]


def with_far_links(body):
    rng = random.Random(0)
    ends = (names(rng.sample(range(len(body["choices"])), 2)) for _ in range(25))
    far = [rng.choice(body["links"]) | {"first": first, "second": second} for first, second in ends]
    return body | {"links": body["links"] + far}


def peak(width, limit):
    groups = [names(range(op, op + width)) for op in range(40 - width)]
    return [{"name": "live", "cost": "bytes", "limit": limit, "groups": groups}]


CASES = {
    "plain": chain(40, 1),
    "far links": with_far_links(chain(30, 2)),
    "ties": chain(40, 3, ties=[names(range(start, 40, 8)) for start in range(5)]),
    "narrow peak": chain(40, 4, peaks=peak(3, 20_000)),
    "wide peak": chain(40, 5, peaks=peak(9, 55_000)),
}


@pytest.mark.parametrize("case", CASES)
def test_the_optimum_and_the_gap_agree_with_highs(case):
    least = least_by_highs(problem_of(**CASES[case]))
    exact = solve(problem_of(**CASES[case] | {"gap": 0}))
    assert exact.status == "optimal"
    assert exact.totals["noise"] == pytest.approx(least, rel=1e-7)
    rough = solve(problem_of(**CASES[case] | {"gap": 0.05}))
    assert rough.gap <= 0.05
    assert rough.totals["noise"] * (1 - rough.gap) <= least * (1 + 1e-7)


def test_a_nearest_value_agrees_with_highs_and_works():
    body = chain(40)
    latency = body["budgets"]["latency"] // 2
    with pytest.raises(ConflictError) as caught:
        solve(problem_of(**body | {"budgets": body["budgets"] | {"latency": latency}}))
    others = {"bytes": body["budgets"]["bytes"]}
    least = least_by_highs(problem_of(**body | {"budgets": others, "minimize": "latency"}))
    assert caught.value.nearest["latency"] == round(least)
    solve(problem_of(**body | {"budgets": others | caught.value.nearest}))


@pytest.mark.parametrize("identical", [False, True])
def test_thousands_of_ops_reach_the_gap_with_little_work(identical):
    assert solve(problem_of(**chain(3000, identical=identical, work_limit=2))).gap <= 0.01


def test_links_between_distant_ops_reach_the_gap_with_little_work():
    assert solve(problem_of(**table(3000, "shared"), work_limit=2)).gap <= 0.01


def test_a_tie_across_half_the_ops_reaches_the_gap_with_little_work():
    assert (
        solve(problem_of(**chain(2000, ties=[names(range(0, 2000, 2))], work_limit=2))).gap <= 0.01
    )


@pytest.mark.parametrize(("members", "options"), [(2, 4400), (50, 200)])
def test_a_tie_between_many_options_takes_memory_for_the_options_alone(members, options):
    dice = random.Random(0)
    costs = [[dice.randrange(10_000) for _ in range(options)] for _ in range(members)]
    choices = [
        {
            "name": f"c{number}",
            "options": [{"name": f"o{at}", "costs": {"a": cost}} for at, cost in enumerate(own)],
        }
        for number, own in enumerate(costs)
    ]
    ties = [[choice["name"] for choice in choices]]
    problem = problem_of(choices=choices, ties=ties, minimize="a")
    solve(replace(problem, ties=[ties[0][:2]]))  # Loads the libraries.
    tracemalloc.start()
    answer = solve(problem)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert answer.totals["a"] == min(map(sum, zip(*costs, strict=True)))
    assert peak < 20 * 2**20


def test_a_long_chain_of_rules_is_followed_to_its_end():
    options = [{"name": "a", "costs": {"x": 1}}, {"name": "b"}]
    ops = names(range(5000))
    pairs = [{"first": "a", "second": "b", "forbidden": True}]
    problem = problem_of(
        choices=[{"name": op, "options": options} for op in ops],
        links=[{"first": a, "second": b, "pairs": pairs} for a, b in itertools.pairwise(ops)],
        pins={"op100": "a"},
        minimize="x",
    )
    assert solve(problem).totals == {"x": 4900}
    with pytest.raises(ConflictError) as caught:
        solve(replace(problem, pins={"op7": "b", "op100": "a", "op4999": "b"}))
    assert caught.value.conflict == ["pins.op100", "pins.op4999"]


def test_running_out_of_work_is_never_a_conflict_and_repeats_exactly():
    def outcome(work_limit):
        try:
            return solve(problem_of(**chain(1000, identical=True, gap=0, work_limit=work_limit)))
        except WorkLimitError:
            return None

    limits = [1e-6, 0.02, 0.2, 0.5]
    answers = [outcome(limit) for limit in limits]
    assert answers == [outcome(limit) for limit in limits]
    assert {answer and answer.status for answer in answers} == {None, "feasible"}
    least = min(answer.totals["noise"] for answer in answers if answer)
    assert all(a.totals["noise"] * (1 - a.gap) <= least for a in answers if a)


def test_a_conflict_that_could_not_be_narrowed_says_so():
    pins = dict.fromkeys(names(range(100)), "float32")
    with pytest.raises(ConflictError, match="work limit ran out") as caught:
        solve(problem_of(**chain(100, pins=pins, work_limit=0.005)))
    kept = {op: pins[op] for op in pins if f"pins.{op}" in caught.value.conflict}
    assert 0 < len(kept) < len(pins)
    with pytest.raises(ConflictError):
        solve(problem_of(**chain(100, pins=kept)), explain=False)
