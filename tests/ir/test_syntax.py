import re
from pathlib import Path

import pytest

from quantsat.ir import syntax
from quantsat.ir.syntax import group_end


@pytest.mark.parametrize(
    "group", ["<[1], [[2]]>", '(")" <a> ")\\"")', "<(a) -> b>", "<(d0 >= 0, d0 <= 1)>", "{{}[{}]}"]
)
def test_a_group_ends_at_its_own_bracket(group):
    assert group_end(f"x{group}>)", 1) == 1 + len(group)


def test_no_regex_has_a_possessive_group_that_early_python_3_11_gets_wrong():
    for path in Path(syntax.__file__).parent.rglob("*.py"):
        for line in path.read_text("utf-8").splitlines():
            starts = []
            for token in re.finditer(
                r"\\.|\[\^?\]?(?:\\.|[^]])*\]|\((?:\?>)?|\)(?:[*+?]\+)?", line
            ):
                if token[0].startswith("("):
                    starts.append(token[0])
                elif token[0].startswith(")") and starts:
                    assert starts.pop() == "(?>" or token[0] == ")" or line.startswith("#"), line
