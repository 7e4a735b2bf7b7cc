import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from quantsat.solver.infer import PASS
from tests.solver.infer.programs import build

NAME = 'a"]; n0 -> n0; \\N <b> &lt; é\\'


def dot_of_a_layer():
    module = build("""
        func @f(%x: T) -> T
          %a = stats %x [-1.0, 1.0]
          %lone = quant.coupled_ref %a {coupledKey = "k"}
          %b = const 1.0
          %y = dense %a %a %b {clamp_min = 0.0, clamp_max = 6.0}
          return %y
    """)
    module.functions()[0].regions[0].blocks[0].arguments[0].id = NAME
    return PASS.run(module, PASS.options(dot=True)).dot


def test_nodes_are_styled_by_kind():
    lines = dot_of_a_layer().splitlines()
    assert "  rankdir=LR;" in lines

    def count(*parts):
        return sum(all(part in line for part in parts) for line in lines)

    assert count("yellow") == count(" operand ", "yellow") == 6
    assert count("lightblue") == 5
    # The key that only one op has couples nothing.
    assert [count(f'"{kind}"', "dotted") for kind in ("use", "coupling", "scale")] == [6, 2, 1]
    assert count(r"%a\"]; n0 -> n0; \\N <b> &amp;lt; é\\\n") == 2


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_shows_a_name_as_it_is():
    picture = subprocess.check_output(["dot", "-Tsvg"], input=dot_of_a_layer().encode())
    assert f"%{NAME}" in ElementTree.fromstring(picture).itertext()
