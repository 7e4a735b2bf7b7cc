import json
import re
from pathlib import Path

import pytest

from quantsat.solver.assignment import Problem, solve
from quantsat.solver.errors import ConflictError

PAGE = Path(__file__).parents[3] / "docs" / "assignments.md"


def test_the_examples_give_what_the_page_shows():
    table, answer, message = re.findall(r"```\w+\n(.*?)\n```", PAGE.read_text("utf-8"), re.DOTALL)
    assert solve(Problem.from_json(table)).model_dump() == json.loads(answer)
    with pytest.raises(ConflictError) as caught:
        solve(Problem.from_data(json.loads(table) | {"pins": {"conv2": "w8"}}))
    assert str(caught.value) == message
