"""Each pass has a page in docs/passes, whose example is true."""

import re
from pathlib import Path

import pytest

from quantsat.app.passes import PASSES, find_pass
from quantsat.ir.formats import json, mlir
from quantsat.ir.interpreter import run
from quantsat.ir.verify import verify
from tests.ir.shorthand import apply, canonical

DOCS = Path(__file__).parents[1] / "docs"


def code_blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"))


@pytest.mark.parametrize("name", PASSES)
def test_the_example_on_a_pass_page(name):
    before, *after = code_blocks(f"passes/{name}.md", "mlir")
    module = mlir.read(before)
    verify(module)
    report = apply(find_pass(name), module)
    if after:
        assert report.changed
        assert canonical(module) == canonical(mlir.read(after[0]))
    else:
        assert not report.changed
        assert [report.dump] == code_blocks(f"passes/{name}.md", "text")


def test_the_example_on_the_ir_page():
    module = json.read(*code_blocks("ir.md", "json"))
    verify(module)
    assert run(module, "double", [1, 2, 3, 4])[0].tolist() == [2, 4, 6, 8]
