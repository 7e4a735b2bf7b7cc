"""The benchmark command still runs, and its inputs are still valid. Nothing here is timed."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.python_call import perform
from benchmarks.tasks import TASKS, Case

ROOT = Path(__file__).parents[1]


def test_the_command_prints_tables():
    sections = "interfaces", "scaling", "solver", "litert"
    options = "--tasks", "hal-canonicalize", "--shapes", "nested", "--sizes", "30", "--repeats", "1"
    command = [sys.executable, "-m", "benchmarks", *sections, *options]
    lines = subprocess.check_output(command, cwd=ROOT, text=True, timeout=300).splitlines()
    matrix, scaling = (line for line in lines if line.startswith("| hal-canonicalize | nested |"))
    assert matrix.count("MiB") == 3
    assert "| 3 to 30 |" in scaling
    assert any(line.startswith("| identical | 30 |") for line in lines)
    assert lines[-1].startswith("Skipped: it needs --recipes")


@pytest.mark.parametrize(
    "name", ["assign", *(name for name in TASKS if TASKS[name].reads == "mlir")]
)
def test_a_task_takes_its_generated_inputs(name, tmp_path):
    for shape in TASKS[name].inputs.keys() - {"iree"}:
        case = Case(TASKS[name], shape, 30, tmp_path)
        perform(name, case.source, case.output)
        assert case.output.stat().st_size
        case.output.unlink()
