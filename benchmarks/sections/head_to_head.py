"""quantsat beside its peers on real models: in fidelity at their size and speed, and in time."""

import math
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.folders import models_with
from benchmarks.measure import unless_conflict
from benchmarks.picture import Match, draw
from benchmarks.plan import Plan
from benchmarks.quantizers import (
    ONNX_RUNTIME,
    OPENVINO,
    Runtime,
    peer_result,
    predicted,
    quantize,
    run_peer,
    score_of,
    scored,
)
from benchmarks.tables import duration, header, ratio, row

# Sequential MSE, then AdaRound at 200 steps, in 8 bits. It has no recipe here, only a file.
AIMET = "aimet-w8"
# Each model's best trade-offs among the peers' recipes.
RIVALS = {
    "resnet18": ["ort-minmax", "ort-int4", AIMET],
    "mobilenetv2": ["ort-minmax", "nncf-accuracy-control", "ort-int4"],
    "mobilenetv3": ["ort-minmax", "nncf-accuracy-control"],
    "minilm": ["ort-dynamic", "nncf", "ort-blockwise-int4"],
    "distilbert": ["ort-dynamic", "nncf", "ort-blockwise-int4"],
}
UNTUNED_RIVALS = {
    "convnext": ["ort-minmax", "nncf"],
    "densenet": ["ort-minmax", "nncf"],
    "mpnet": ["ort-dynamic", "ort-blockwise-int4"],
}
OPENVINO_RIVALS = {name: ["nncf"] for name in ("resnet18", "mobilenetv2", "minilm")}
TIMED_MODELS = [*RIVALS, "resnet50"]
USABLE_DB = 10


def rivals(plan: Plan) -> None:
    """quantsat gets `onnxruntime-vnni`, as the peers assume VNNI, with 1.01 times the peer's size
    and 0.95 times its speedup as budgets. In the median, a conflict counts as the worst loss.
    """
    usable = against(plan, ONNX_RUNTIME, RIVALS, home="rivals")
    if plan.picture and usable:
        draw(usable, plan.picture)


def untuned(plan: Plan) -> None:
    """As `rivals`, on models that nothing in quantsat was tuned to."""
    against(plan, ONNX_RUNTIME, UNTUNED_RIVALS, home="untuned")


def openvino(plan: Plan) -> None:
    """Scored in OpenVINO, against NNCF under the budgets of `rivals`."""
    against(plan, OPENVINO, OPENVINO_RIVALS, home="openvino")


def times(plan: Plan) -> None:
    """A cold run with no options beside NNCF's `quantize`, each as a whole process. The second
    budget is `--max-size 0.22`.
    """
    models = models_with(plan, TIMED_MODELS)
    header("Model", "NNCF", "quantsat, cold", "Faster by", "Second budget", "Of cold")
    ratios = [_time(plan, models / name) for name in TIMED_MODELS]
    row("Geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}x", "", "")


def against(
    plan: Plan, runtime: Runtime, peers: Mapping[str, Sequence[str]], home: str
) -> list[Match]:
    """Prints the table, and returns the rows where the peer's result is usable."""
    models, figures = models_with(plan, peers), ("SQNR", "Speedup")
    header("Model", "Peer", "Size", *figures, "quantsat's size", *figures, "Predicted", "Gain")
    matches, absent = [], []
    for name, recipe in ((model, each) for model in peers for each in peers[model]):
        if recipe == AIMET and not (file := models / name / f"{AIMET}.onnx").exists():
            absent.append(file)
        else:
            matches.append(_match(plan, runtime, models / name, recipe, home))
    if usable := [each for each in matches if each.theirs >= USABLE_DB]:
        gains = (-math.inf if each.ours is None else each.ours - each.theirs for each in usable)
        median = statistics.median(gains)
        verdict = "conflict" if median == -math.inf else f"{median:+.1f} dB"
        row(f"Median where the peer has {USABLE_DB} dB", *[""] * 8, verdict)
    for file in absent:
        print(f"\nAIMET is left out, as there is no {file}.")
    return usable


def _match(plan: Plan, runtime: Runtime, folder: Path, recipe: str, home: str) -> Match:
    rival = peer_result(plan, folder, recipe, runtime)
    theirs = score_of(plan, folder, rival, runtime)
    flags = ["--target", runtime.target, "--max-size", f"{int(1.01 * rival.stat().st_size)}B"]
    flags += ["--min-speedup", f"{0.95 * theirs['speedup']:.3f}"]
    flags += ["--objective", "fidelity", "--min-sqnr", "0"]
    result = unless_conflict(
        lambda: quantize(plan, folder, *flags, home=home, format=runtime.format)
    )
    if result is None:
        row(folder.name, recipe, *scored(theirs), *[""] * 4, "conflict")
        return Match(folder.name, recipe, theirs["sqnr_db"], None)
    ours = score_of(plan, folder, result.model, runtime)
    too_slow = ours["speedup"] < 0.9 * theirs["speedup"]
    verdict = f"{ours['sqnr_db'] - theirs['sqnr_db']:+.1f} dB{' (too slow)' * too_slow}"
    row(folder.name, recipe, *scored(theirs), *scored(ours), predicted(result), verdict)
    return Match(folder.name, recipe, theirs["sqnr_db"], ours["sqnr_db"], too_slow)


def _time(plan: Plan, folder: Path) -> float:
    """Prints the row, and returns NNCF's time over quantsat's."""
    theirs = run_peer(plan, folder, "nncf").seconds
    cold = quantize(plan, folder, home="times").usage.seconds
    second = "conflict", ""
    if warm := unless_conflict(lambda: quantize(plan, folder, "--max-size", 0.22, home="times")):
        second = duration(warm.usage.seconds), f"{warm.usage.seconds / cold:.2f}"
    row(folder.name, duration(theirs), duration(cold), ratio(theirs, cold), *second)
    return theirs / cold
