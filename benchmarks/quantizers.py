"""Running quantizers and the scorer on a real model, each as a process of its own."""

import json
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import TOOLS, Usage, launch
from benchmarks.plan import Plan

Figures = dict[str, float]


class Runtime(NamedTuple):
    """The target that meets its peers, its format, and where and how its scripts are run."""

    target: str
    format: str = "onnx"
    subfolder: str = ""
    scorer_flags: tuple[str, ...] = ()


class Result(NamedTuple):
    model: Path
    usage: Usage
    report: Figures


def quantize(
    plan: Plan,
    folder: Path,
    *flags: object,
    home: str,
    samples: Path | None = None,
    format: str = "onnx",
) -> Result:
    """Runs with the same `home` share an analysis cache."""
    output, report = plan.scratch / f"quantized.{format}", plan.scratch / "report.json"
    inputs = folder / f"model.{format}", "--samples", samples or folder / "calibration.npz"
    command = TOOLS / "quantsat", "quantize", *inputs, "-o", output, "--report", report, *flags
    usage, _ = launch(*command, QUANTSAT_HOME=str(plan.scratch / home))
    return Result(output, usage, json.loads(report.read_text()))


@cache
def run_peer(python: str, recipes: Path, folder: Path, recipe: str, format: str = "onnx") -> Result:
    # NNCF_CI keeps NNCF from reporting its use.
    usage, _ = launch(python, recipes / "peers.py", folder, recipe, NNCF_CI="1")
    return Result(folder / f"{recipe}.{format}", usage, {})


def score_of(recipes: Path, folder: Path, model: Path, *flags: str) -> Figures:
    # Where CI is set, OpenVINO does not report its use.
    _, line = launch(sys.executable, recipes / "score.py", *flags, folder, model, CI="true")
    return dict(json.loads(line))
