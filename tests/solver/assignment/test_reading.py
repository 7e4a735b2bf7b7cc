import json
from decimal import Decimal

import numpy as np
import pytest

from benchmarks.inputs.cost_tables import table
from quantsat.ir.errors import InputError
from quantsat.solver.assignment import Problem, solve
from quantsat.solver.assignment.reading import read_data, read_json

READERS = pytest.mark.parametrize("read", [read_data, lambda data: read_json(json.dumps(data))])


@READERS
def test_a_table_read_in_parts_has_the_answer_of_the_whole(read):
    assert solve(read(table(300))) == solve(Problem.from_data(table(300)))


@READERS
@pytest.mark.parametrize(
    ("fields", "location", "message"),
    [
        ({"costs": {"latency": "1"}}, "links.290.pairs.3.costs.latency", "Expected `float`"),
        ({"cost": {}}, "links.290.pairs.3", "unknown field `cost`"),
        ({"second": "int9"}, "links.290.pairs.3", "did you mean 'int8'"),
        ({"first": "int4", "second": "int8"}, "links.290", "'int4, int8' is listed twice"),
    ],
)
def test_a_fault_in_a_late_part_is_named_by_its_place_in_the_whole(read, fields, location, message):
    data = table(300)
    data["links"][290]["pairs"][3] |= fields
    with pytest.raises(InputError, match=message) as caught:
        solve(read(data))
    assert caught.value.location == location


@READERS
@pytest.mark.parametrize("data", [[], {}, {"choices": 1}, {"choices": [], "link": []}])
def test_what_is_no_table_is_refused(read, data):
    with pytest.raises(InputError):
        read(data)


def test_data_may_hold_tuples_and_any_kind_of_number():
    costs = {"a": np.float32(0.5), "b": Decimal("0.25")}
    choice = {"name": "c", "options": ({"name": "o", "costs": costs},)}
    for choices in [choice], (choice,):
        assert solve(read_data({"choices": choices})).totals == {"a": 0.5, "b": 0.25}
