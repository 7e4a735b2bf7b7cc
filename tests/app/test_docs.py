"""The interfaces' pages: their `sh` and `python` blocks run, and their tables are complete."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from quantsat.app.settings import Settings
from quantsat.solver.options import QuantizeOptions
from tests.app.inputs import write_model
from tests.app.servers import ROOT


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def blocks(name, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", page(name), re.DOTALL | re.MULTILINE)
    assert found
    return "".join(found)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder with the files that the pages speak of."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    write_model(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["cli", "http", "operations", "build-systems", "tutorial", "quantization"]
)
def test_the_commands_run(name, project, server, monkeypatch):
    if name == "operations":
        monkeypatch.setenv("QUANTSAT_HOME", str(server.home))
    script = blocks(name, "sh").replace("http://localhost:8000", server.url)
    subprocess.run(["bash", "-euxo", "pipefail", "-c", script], check=True, timeout=600)


def test_the_python_runs(project, capsys):
    exec(blocks("python", "python"), {})
    assert "['max_size']" in capsys.readouterr().out


def test_every_setting_is_listed_with_its_default():
    listed = dict(re.findall(r"^\| `QUANTSAT_(\w+)` \| (\S+) \|", page("operations"), re.MULTILINE))
    assert listed.keys() == {name.upper() for name in Settings.model_fields}
    for name, field in Settings.model_fields.items():
        text = listed[name.upper()].strip("`")
        if text == "none":
            assert not field.default
        else:
            assert TypeAdapter(field.annotation).validate_python(text) == field.default


def test_every_demand_is_listed():
    for name in vars(QuantizeOptions()):
        assert f"| `--{name.replace('_', '-')}" in page("cli")
