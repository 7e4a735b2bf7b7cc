import math
import subprocess
import sys

import numpy as np
import pytest

from quantsat.ir.errors import InputError, LimitError
from quantsat.solver.assignment import solve
from quantsat.solver.assignment.check import faults
from quantsat.solver.assignment.columns import Columns
from quantsat.solver.assignment.problem import Choice, Option, Problem
from quantsat.solver.errors import ConflictError
from tests.solver.assignment.brute_force import problem_of


def choice(name, **options):
    return {"name": name, "options": [{"name": o, "costs": costs} for o, costs in options.items()]}


def link(first, second, *pairs, **fields):
    listed = [{"first": a, "second": b, **fields} for a, b in pairs]
    return {"first": first, "second": second, "pairs": listed}


def layers(**fields):
    options = {"w8": {"noise": 0.1, "bytes": 100}, "w4": {"noise": 2.5, "bytes": 50}}
    choices = [choice(name, **options) for name in ("conv1", "conv2", "conv3")]
    return problem_of(**{"choices": choices, "minimize": "noise"} | fields)


def conflict_of(problem, **options):
    with pytest.raises(ConflictError) as caught:
        solve(problem, **options)
    return caught.value


def test_a_conflict_names_only_the_demands_at_fault_and_the_way_out():
    demands = {"ties": [["conv1", "conv2"]], "pins": {"conv1": "w8", "conv3": "w4"}}
    error = conflict_of(layers(budgets={"bytes": 220, "noise": 9}, **demands))
    assert (error.conflict, error.nearest) == (
        ["budgets.bytes", "pins.conv1", "ties.0"],
        {"bytes": 250},
    )
    assert str(error) == (
        "These demands cannot be met together: budgets.bytes = 220, pins.conv1, ties.0. "
        "For budgets.bytes, the nearest value that works is 250."
    )


def test_without_explain_a_conflict_is_not_narrowed():
    error = conflict_of(layers(budgets={"bytes": 1}, pins={"conv1": "w4"}), explain=False)
    assert (error.conflict, error.nearest) == (["budgets.bytes", "pins.conv1"], {})


def test_rules_are_never_part_of_a_conflict():
    pairs = [(a, b) for a in ("w4", "w8") for b in ("w4", "w8")]
    links = [link("conv1", "conv2", *pairs, forbidden=True)]
    error = conflict_of(layers(links=links, pins={"conv1": "w8"}))
    assert error.conflict == []
    assert "forbidden pairs" in str(error)


def test_a_problem_with_no_choices_has_the_empty_answer():
    assert solve(problem_of(choices=[])).picks == {}


@pytest.mark.parametrize(
    ("first", "second", "limit"),
    [
        (0.1, 0.2, 0.3),
        (0.1, 0.7, 0.1 + 0.7),
        (100.1, -100, 0.1),
        (math.pi, math.e, math.pi + math.e),
    ],
)
def test_a_budget_at_a_reachable_total_is_met(first, second, limit):
    choices = [choice("a", only={"x": first}), choice("b", only={"x": second})]
    assert solve(problem_of(choices=choices, budgets={"x": limit})).totals["x"] <= limit
    assert conflict_of(problem_of(choices=choices, budgets={"x": limit * (1 - 1e-13)}))


def test_large_whole_costs_are_exact_to_the_last_unit():
    choices = [
        choice(f"c{i}", a={"x": 10**14 + 1, "y": 0}, b={"x": 10**14, "y": 1}) for i in range(9)
    ]
    answer = solve(problem_of(choices=choices, budgets={"x": 9 * 10**14 + 4}, minimize="y"))
    assert answer.totals == {"x": 9 * 10**14 + 4, "y": 5}


def test_costs_far_below_a_budget_still_count_against_it():
    tiny = math.pi * 1e-12
    choices = [choice("large", on={"x": 1}, off={"loss": 100})]
    choices += [choice(f"c{i}", on={"x": tiny}, off={"loss": 1}) for i in range(40)]
    answer = solve(problem_of(choices=choices, budgets={"x": 1 + 10.5 * tiny}, minimize="loss"))
    assert (answer.status, answer.totals["loss"]) == ("optimal", 30)


def test_a_tiny_optimum_is_found_beside_huge_costs_of_either_sign():
    def options(i):
        return {
            "gain": {"x": -math.pi * 1e9, "weight": 2},
            "loss": {"x": math.pi * 1e9},
            "small": {"x": math.e * 1e-9 * (i + 2)},
            "least": {"x": math.e * 1e-9, "weight": 1},
        }

    choices = [choice(f"c{i}", **options(i)) for i in range(6)]
    answer = solve(problem_of(choices=choices, budgets={"weight": 1}, minimize="x"))
    assert answer.status == "optimal"
    assert list(answer.picks.values()) == ["small"] * 5 + ["least"]


def peak(**fields):
    return {"peaks": [{"name": "live", "cost": "bytes", "limit": 1, "groups": []} | fields]}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            {"pins": {"conv_1": "w8"}},
            "pins.conv_1: there is no choice named 'conv_1'; did you mean 'conv1'",
        ),
        (
            {"pins": {"conv1": "int"}},
            "no option of 'conv1' named 'int'; expected one of 'w8', 'w4'",
        ),
        (
            {"budgets": {"byte": 1}},
            "budgets.byte: there is no cost named 'byte'; did you mean 'bytes'",
        ),
        ({"minimize": "nose"}, "minimize: there is no cost named 'nose'"),
        ({"ties": [["conv1", "fc"]]}, "ties.0: there is no choice named 'fc'"),
        ({"links": [link("conv1", "fc")]}, "links.0: there is no choice named 'fc'"),
        ({"links": [link("conv1", "conv1")]}, "links.0: the choice 'conv1' is linked to itself"),
        ({"links": [link("conv1", "conv2", ("w8", "w2"))]}, "links.0.pairs.0: there is no option"),
        ({"links": [link("conv1", "conv2", *[("w8", "w4")] * 2)]}, "'w8, w4' is listed twice"),
        ({"choices": [choice("a", x={})] * 2}, "choices: the choice 'a' is listed twice"),
        ({"choices": [{"name": "a", "options": [{"name": "x"}] * 2}]}, "choices.0: the option 'x'"),
        ({"restrictions": [{"name": "r", "allowed": {}}] * 2}, "the demand 'r' is listed twice"),
        (peak(cost="size"), "peaks.0: there is no cost named 'size'"),
        (peak(groups=[["conv1", "conv1"]]), "peaks.0: the choice 'conv1' is listed twice"),
        (peak(name="noise"), "minimize: 'noise' is a peak"),
        (peak(name="bytes") | {"budgets": {"bytes": 1}}, "'budgets.bytes' is listed twice"),
    ],
)
def test_bad_names_are_refused_with_their_place(fields, message):
    with pytest.raises(InputError, match=message):
        solve(layers(**fields))


@pytest.mark.parametrize("cost", [math.nan, math.inf, 1e200])
def test_costs_must_be_finite(cost):
    with pytest.raises(InputError, match=r"choices\.0\.options\.0\.costs"):
        problem_of(choices=[choice("a", only={"x": cost})])


def test_a_table_may_hold_numpys_numbers_but_no_other_objects():
    costs = {"x": np.float32(0.5), "y": np.int64(2), "z": np.float64(3)}
    assert solve(problem_of(choices=[choice("a", only=costs)])).totals == {"x": 0.5, "y": 2, "z": 3}
    with pytest.raises(InputError, match="it holds a complex"):
        problem_of(choices=[choice("a", only={"x": 1j})])


def test_an_unknown_field_is_refused_with_its_place():
    with pytest.raises(InputError, match=r"choices\.0\.options\.0: .*cost"):
        problem_of(choices=[{"name": "a", "options": [{"name": "x", "cost": {}}]}])


def test_sizes_past_the_limits_are_refused():
    wide = {f"o{i}": {} for i in range(5000)}
    link = {"first": "a", "second": "b", "pairs": []}
    with pytest.raises(LimitError, match="20,000,000"):
        solve(problem_of(choices=[choice("a", **wide), choice("b", **wide)], links=[link]))
    with pytest.raises(LimitError, match="cost names"):
        solve(problem_of(choices=[choice("a", only=dict.fromkeys(wide, 1))]))


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"budgets": {"bytes": 249}}, "budget on bytes"),
        ({"pins": {"conv1": "w8"}}, "pin on conv1"),
        ({"ties": [["conv1", "conv2"]]}, "tied to conv1"),
        ({"matches": [{"name": "m", "groups": [["conv2", "conv1"]]}]}, "tied to conv2"),
        ({"restrictions": [{"name": "r", "allowed": {"conv2": ["w4"]}}]}, "r is broken"),
        ({"links": [link("conv1", "conv2", ("w4", "w8"), forbidden=True)]}, "forbidden pair"),
        ({"links": [link("conv1", "conv2", ("w4", "w8"), costs={"bytes": 1})]}, "total of bytes"),
        (peak(groups=[["conv1"]]), "total of live"),
        ({"choices": []}, "one option of each choice"),
    ],
)
def test_the_checker_notices_a_wrong_answer(fields, fault):
    answer = solve(layers(pins={"conv1": "w4"}))
    (found,) = faults(Columns.of(layers(**fields)), answer)
    assert fault in found


def test_describing_a_problem_loads_no_solver_and_solving_loads_no_pandas():
    script = (
        "import sys; from quantsat.solver.assignment import Problem, solve;"
        "assert not {'numpy', 'ortools'} & set(sys.modules);"
        "solve(Problem(choices=[])); assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("cost", [float("nan"), float("inf"), b"1"])
def test_a_table_made_of_structs_is_checked_too(cost):
    table = Problem([Choice("c", [Option("o", {"time": 1, "bytes": cost})])])
    with pytest.raises(InputError) as caught:
        Problem.from_data(table)
    assert caught.value.location == "choices.0.options.0.costs.bytes"
