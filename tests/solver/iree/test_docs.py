import os
import subprocess
import sys
from pathlib import Path

from quantsat.solver.backends.iree.tools import check_flags
from quantsat.solver.targets import load_target
from tests.test_pass_pages import code_blocks

PAGE = "stablehlo.md"


def test_the_tutorial_ends_in_a_running_module(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    export, run = code_blocks(PAGE, "python")
    subprocess.run([sys.executable, "-c", export], check=True)
    subprocess.run(["bash", "-euc", "".join(code_blocks(PAGE, "sh"))], check=True)
    assert subprocess.check_output([sys.executable, "-c", run], text=True) == "(1, 128, 1024)\n"
    for name in "small.mlir", "estimated.mlir":
        assert "1024x1024xf32" not in Path(name).read_text()


def test_the_target_with_other_flags_is_valid(tmp_path):
    (tmp_path / "target.yaml").write_text(*code_blocks(PAGE, "yaml"))
    target = load_target(tmp_path / "target.yaml")
    check_flags(target.flags)
    assert target.backend == "iree"
    assert "--iree-llvmcpu-target-cpu=host" not in target.flags
