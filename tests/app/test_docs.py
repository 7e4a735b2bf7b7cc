"""The manual: its `sh` and `python` blocks run, its links lead somewhere, and its tables are whole.

A command that cannot run in a test, such as `docker compose up`, stands in a `console` block.
"""

import os
import re
import runpy
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from quantsat.app.passes import PASSES, find_pass
from quantsat.app.settings import Settings
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.report import QuantizationReport
from tests.app.servers import ROOT
from tests.test_pass_pages import DOCS, code_blocks

PAGES = sorted(path.relative_to(DOCS).as_posix() for path in DOCS.rglob("*.md"))
# Three pages have tests of their own, and the benchmarks take an hour.
_APART = "targets.md", "stablehlo.md", "litert.md", "benchmarks.md"
RUNNABLE = [name for name in PAGES if name not in _APART]
OUTSIDE_PROGRAM = re.compile(r"\b(curl|cmake) ")


def page(name):
    return (DOCS / name).read_text("utf-8")


def scripts():
    """Each page's commands without those that need outside programs, and as a slow test, all."""
    for name in RUNNABLE:
        blocks = code_blocks(name, "sh")
        if own := [block for block in blocks if not OUTSIDE_PROGRAM.search(block)]:
            yield pytest.param(name, "".join(own), id=name)
        if own != blocks:
            yield pytest.param(name, "".join(blocks), id=f"all of {name}", marks=pytest.mark.slow)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The folder that the tutorial leaves a reader in."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    runpy.run_path("examples/make_model.py", run_name="__main__")


@pytest.mark.parametrize(("name", "script"), list(scripts()))
def test_the_commands_run(name, script, project, server, monkeypatch):
    if name == "operations.md":
        monkeypatch.setenv("QUANTSAT_HOME", str(server.home))
    if name.startswith("passes/"):
        Path("in.mlir").write_text(code_blocks(name, "mlir")[0])
    script = script.replace("http://localhost:8000", server.url)
    subprocess.run(["bash", "-euxo", "pipefail", "-c", script], check=True, timeout=600)


@pytest.mark.parametrize("name", [name for name in RUNNABLE if code_blocks(name, "python")])
def test_the_python_runs(name, project, capsys):
    Path("double.json").write_text(*code_blocks("ir.md", "json"))
    exec("".join(code_blocks(name, "python")), {})
    assert ("['max_size']" in capsys.readouterr().out) == (name == "python.md")


def links(path):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        yield (path.parent / file).resolve() if file else path, anchor


@pytest.mark.parametrize("name", [*PAGES, "../README.md"])
def test_the_links_lead_somewhere(name):
    for path, anchor in links(DOCS / name):
        assert path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_readme_links_to_every_page():
    linked = {path for path, _ in links(ROOT / "README.md")}
    assert [name for name in PAGES if (DOCS / name).resolve() not in linked] == []


def test_every_setting_is_listed_with_its_default():
    listed = dict(re.findall(r"(?m)^\| `QUANTSAT_(\w+)` \| (\S+) \|", page("operations.md")))
    assert listed.keys() == {name.upper() for name in Settings.model_fields}
    for name, field in Settings.model_fields.items():
        text = listed[name.upper()].strip("`")
        if text == "none":
            assert not field.default
        else:
            assert TypeAdapter(field.annotation).validate_python(text) == field.default


def unlisted(name, keys):
    first_cells = " ".join(re.findall(r"(?m)^\|([^|]*)", page(name)))
    return [key for key in keys if f"`{key}`" not in first_cells]


def test_every_demand_and_field_of_the_report_is_listed():
    assert unlisted("quantization.md", [field.name for field in fields(QuantizeOptions)]) == []
    assert unlisted("reports.md", QuantizationReport.model_fields) == []


@pytest.mark.parametrize("name", PASSES)
def test_every_option_and_field_of_a_pass_is_listed(name):
    kinds = find_pass(name).options, find_pass(name).report
    keys = {field.name for kind in kinds for field in fields(kind)} - {"changed"}
    assert unlisted(f"passes/{name}.md", keys) == []
