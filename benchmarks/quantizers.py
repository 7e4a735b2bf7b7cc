"""Running quantizers and the scorer on a real model, each as a process of its own."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.folders import require
from benchmarks.measure import TOOLS, Usage, launch
from benchmarks.plan import Plan

Figures = dict[str, float]


class Runtime(NamedTuple):
    """The target that meets its peers, its format, and where and how its scripts are run."""

    target: str
    format: str = "onnx"
    subfolder: str = ""
    scorer_flags: tuple[str, ...] = ()


ONNX_RUNTIME = Runtime("onnxruntime-vnni")
OPENVINO = Runtime("openvino", scorer_flags=("--openvino",))
LITERT = Runtime("litert", "tflite", "litert")
IREE = Runtime("iree", "mlir", "iree")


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


def run_peer(plan: Plan, folder: Path, recipe: str, runtime: Runtime = ONNX_RUNTIME) -> Usage:
    if recipe.startswith("nncf"):
        require(plan, "nncf")
    return _run_script(plan, plan.peer_python, runtime, "peers", folder, recipe)[0]


def peer_result(plan: Plan, folder: Path, recipe: str, runtime: Runtime = ONNX_RUNTIME) -> Path:
    """The peer is run only if the model's folder lacks its result."""
    if not (model := folder / f"{recipe}.{runtime.format}").exists():
        run_peer(plan, folder, recipe, runtime)
    return model


def score_of(plan: Plan, folder: Path, model: Path, runtime: Runtime = ONNX_RUNTIME) -> Figures:
    arguments = *runtime.scorer_flags, folder, model
    return dict(json.loads(_run_script(plan, sys.executable, runtime, "score", *arguments)[1]))


def scored(score: Figures) -> tuple[str, ...]:
    return f"{score['size']:.3f}", f"{score['sqnr_db']:.1f} dB", f"{score['speedup']:.2f}x"


def predicted(result: Result) -> str:
    return f"{result.report['predicted_speedup']:.2f}x"


def _run_script(
    plan: Plan, python: str, runtime: Runtime, name: str, *arguments: object
) -> tuple[Usage, str]:
    script = ["-m", f"benchmarks.public.{name}"]
    if plan.recipes or runtime.subfolder:
        script = [str(plan.folder("recipes") / runtime.subfolder / f"{name}.py")]
    # Where CI is set, OpenVINO does not report its use. benchmarks.public sets the other switches.
    return launch(python, *script, *arguments, CI="true")
