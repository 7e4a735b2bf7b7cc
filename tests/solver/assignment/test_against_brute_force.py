import pytest
from msgspec.structs import replace

from quantsat.solver.assignment import solve, table
from quantsat.solver.assignment.presolve import cores, factor_graph
from quantsat.solver.errors import ConflictError
from tests.solver.assignment.brute_force import DRAWS, broken_demands, every_pick, random_problem


def same_total(found, expected, kind):
    tolerance = 0 if kind in ("whole", "decimal") else 1e-10
    return found == pytest.approx(float(expected), rel=tolerance, abs=0)


def compare(problem, kind):
    """Check the solver's whole answer, and say which sort of answer it was."""
    picks = [(p, t, broken_demands(problem, p, t)) for p, t in every_pick(problem, kind)]
    try:
        answer = solve(problem)
    except ConflictError as error:
        conflict = set(error.conflict)
        assert all(broken & conflict for _, _, broken in picks)
        for demand in conflict:
            assert any(broken & conflict == {demand} for _, _, broken in picks)
        nearest = {}
        for name in (d.removeprefix("budgets.") for d in conflict if d.startswith("budgets.")):
            if reached := [t[name] for _, t, broken in picks if broken == {f"budgets.{name}"}]:
                nearest[name] = min(reached)
        assert error.nearest.keys() == nearest.keys()
        assert all(same_total(error.nearest[name], nearest[name], kind) for name in nearest)
        return "conflict with nearest" if nearest else "conflict"

    feasible = [(p, totals) for p, totals, broken in picks if not broken]
    (totals,) = (totals for p, totals in feasible if p == answer.picks)
    assert all(same_total(answer.totals[name], totals[name], kind) for name in totals)
    assert answer.gap <= problem.gap
    assert (answer.status == "optimal") == (answer.gap == 0)
    if problem.minimize:
        found = answer.totals[problem.minimize]
        least = min(totals[problem.minimize] for _, totals in feasible)
        assert same_total(found, least, kind) or found - least <= answer.gap * abs(found) * 1.000001
    return "answer"


@pytest.mark.parametrize("kind", DRAWS)
def test_optima_conflicts_and_nearest_values_are_exact(kind):
    outcomes = [compare(random_problem(seed, kind), kind) for seed in range(120)]
    assert min(map(outcomes.count, ["answer", "conflict", "conflict with nearest"])) >= 10


@pytest.mark.parametrize("kind", DRAWS)
def test_ties_that_are_merged_are_exact_too(kind, monkeypatch):
    tied = [p for seed in range(500, 800) if (p := random_problem(seed, kind)).ties or p.matches]
    assert len(tied) > 50
    for number, problem in enumerate(tied[:80]):
        monkeypatch.setattr(table, "_MOST_TIED_PAIRS", number % 2 * 6)
        compare(problem, kind)


def test_a_problem_whose_optimum_cp_sats_presolve_discards():
    compare(random_problem(5457, "wide and signed", most_choices=7), "wide and signed")


@pytest.mark.slow
@pytest.mark.parametrize("kind", DRAWS)
def test_thousands_more_are_exact(kind):
    for seed in range(1000, 2000):
        compare(random_problem(seed, kind, most_choices=7), kind)


@pytest.mark.parametrize("kind", DRAWS)
def test_a_stated_gap_is_true(kind):
    for seed in range(200, 250):
        compare(replace(random_problem(seed, kind), gap=0.3), kind)


@pytest.mark.parametrize("kind", DRAWS)
def test_the_steps_that_only_large_problems_need_are_exact_too(kind, monkeypatch):
    monkeypatch.setattr(factor_graph, "_BUCKET_CELLS", (4, 4))
    monkeypatch.setattr(factor_graph, "_MOST_ROW_CELLS", 2)
    monkeypatch.setattr(cores, "_FIRST_CORE_EXTRAS", 1)
    monkeypatch.setattr(cores, "_MOST_DISPUTED", 1)
    monkeypatch.setattr(cores, "_ROUGH_GAP", 0)
    for seed in range(300, 400):
        monkeypatch.setattr(cores, "_TANGLED_WIDTH", 10 if seed % 3 else 0)
        monkeypatch.setattr(cores, "_HUB_RATIO", 10 if seed % 2 else 0)
        compare(random_problem(seed, kind), kind)
