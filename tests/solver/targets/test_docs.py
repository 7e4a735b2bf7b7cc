"""docs/targets.md is complete, and its how-to works as written."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import get_args

import numpy as np

from quantsat.solver.targets import Format, Kernel, Rule, Target, builtin_targets
from quantsat.solver.targets.schema import Feature
from tests.onnx_models import Builder
from tests.solver.quantizing import worst_sqnr
from tests.test_pass_pages import DOCS, code_blocks


def test_every_target_and_key_is_described():
    page = (DOCS / "targets.md").read_text("utf-8")
    keys = [key for model in (Target, Format, Rule, Kernel) for key in model.model_fields]
    names = [*builtin_targets(), *keys, *get_args(Feature)]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_the_how_to(tmp_path):
    b = Builder()
    x = b.input("n", 32, 8, 8, name="image")
    for _ in range(2):
        x = b.Relu(b.Conv(x, b.filters(32, 32, 3, 3), b.normal(32, scale=0.1), pads=[1] * 4))
    b.output(x)
    model = b.save(tmp_path)
    np.savez(tmp_path / "samples.npz", image=b.normal(48, 32, 8, 8))
    (tmp_path / "npu.yaml").write_text(*code_blocks("targets.md", "yaml"))
    possible, impossible = code_blocks("targets.md", "sh")

    def run(command):
        program, *arguments = shlex.split(command)
        line = [Path(sys.executable).with_name(program), *arguments]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)

    assert run(possible).returncode == 0
    layers = json.loads((tmp_path / "npu.json").read_text())["layers"]
    assert [layer["kernel"] for layer in layers if layer["kernel"] != "float"] == ["npu8"] * 2
    assert worst_sqnr(b, tmp_path / "npu.onnx") >= 20

    refused = run(impossible)
    assert refused.returncode == 3
    assert not (tmp_path / "small.onnx").exists()
    wording, _ = code_blocks("targets.md", "text")[0].rsplit(maxsplit=1)
    (nearest,) = re.findall(rf"{re.escape(wording)} (\d\.\d+)", " ".join(refused.stderr.split()))
    assert run(impossible.replace("0.1", nearest)).returncode == 0
    assert (tmp_path / "small.onnx").stat().st_size <= float(nearest) * model.stat().st_size
