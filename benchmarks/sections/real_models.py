"""What quantsat makes of real models, and what that takes. Each run is a process of its own."""

from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.folders import models_with
from benchmarks.inputs.models import write_large_model, write_tenfold
from benchmarks.plan import Plan
from benchmarks.quantizers import (
    IREE,
    LITERT,
    ONNX_RUNTIME,
    Result,
    Runtime,
    predicted,
    quantize,
    score_of,
    scored,
)
from benchmarks.sections.head_to_head import RIVALS, against
from benchmarks.tables import duration, header, mebibytes, ratio, row
from quantsat.solver.backends.onnxruntime.runtime import Purpose, Session

LITERT_RIVALS = {
    "resnet18": ["static_wi8_ai8", "dynamic_wi8_afp32"],
    "mobilenetv2": ["static_wi8_ai8"],
    "mobilenetv3": ["static_wi8_ai8", "weight_only_wi8_afp32"],
    "minilm": ["dynamic_wi8_afp32", "dynamic_wi4_afp32"],
}
INTEGER_TARGETS = {
    "resnet18": "litert-int8",
    "mobilenetv2": "litert-int8",
    "mobilenetv3": "litert-16x8",
}
IMAGE_MODELS = ["resnet18", "mobilenetv2", "mobilenetv3"]
SMALL_SIZES = {"resnet18": 0.14, "mobilenetv2": 0.18}


def defaults(plan: Plan) -> None:
    """With no options. "Predicted" is the speedup by quantsat's latency model, and "Loaded" the
    most memory that loading the result takes.
    """
    _with_no_demands(plan, ONNX_RUNTIME, RIVALS, home="defaults")


def _with_no_demands(plan: Plan, runtime: Runtime, names: Collection[str], home: str) -> None:
    models = models_with(plan, names)
    header("Model", "Size", "SQNR", "Speedup", "Predicted", "Loaded", "Float", "Time", "Peak")
    for name in names:
        ours = quantize(plan, models / name, home=home, format=runtime.format)
        score = score_of(plan, models / name, ours.model, runtime)
        loaded = (
            mebibytes(round(ours.report[key])) for key in ("memory_bytes", "float_memory_bytes")
        )
        row(name, *scored(score), predicted(ours), *loaded, *_used(ours))


def litert(plan: Plan) -> None:
    """As .tflite, scored in LiteRT: with no options, against ai-edge-quantizer under the budgets
    of `rivals`, and in integers throughout.
    """
    models = plan.models_for_recipes()
    _with_no_demands(plan, LITERT, LITERT_RIVALS, home="litert")
    against(plan, LITERT, LITERT_RIVALS, home="litert")
    header("Model", "Target", "Size", "SQNR", "Speedup", "Top-1", "Float top-1")
    for name, target in INTEGER_TARGETS.items():
        flags, folder = ("--target", target, "--integer-io"), models / name
        result = quantize(plan, folder, *flags, home="litert", format=LITERT.format)
        ours, original = (
            score_of(plan, folder, m, LITERT) for m in (result.model, folder / "model.tflite")
        )
        row(name, target, *scored(ours), f"{ours['accuracy']:.1%}", f"{original['accuracy']:.1%}")


def small(plan: Plan) -> None:
    """Accuracy under a tight `--max-size`."""
    models = models_with(plan, SMALL_SIZES)
    header("Model", "Size", "SQNR", "Speedup", "Top-1", "Float top-1")
    for name, size in SMALL_SIZES.items():
        folder = models / name
        result = quantize(plan, folder, "--max-size", size, home="defaults")
        ours = score_of(plan, folder, result.model)
        original = score_of(plan, folder, folder / "model.onnx")
        row(name, *scored(ours), f"{ours['accuracy']:.1%}", f"{original['accuracy']:.1%}")


def memory(plan: Plan) -> None:
    """The ratio is to the usual samples' peak, or for the perceptron, to the model's size."""
    names = "mobilenetv2", "minilm"
    models = models_with(plan, names)
    header("Model", "Input", "Time", "Peak", "Ratio")
    with TemporaryDirectory(dir=plan.scratch) as scratch:
        more, large = Path(scratch, "more.npz"), Path(scratch, "large")
        for name in names:
            usual = quantize(plan, models / name, home="memory")
            row(name, "its samples", *_used(usual), "")
            write_tenfold(models / name / "calibration.npz", more)
            result = quantize(plan, models / name, home="memory", samples=more)
            growth = ratio(result.usage.peak_bytes, usual.usage.peak_bytes)
            row(name, "ten times as many", *_used(result), growth)
        size = write_large_model(large)
        result = quantize(plan, large, home="memory")
        row("perceptron", mebibytes(size), *_used(result), ratio(result.usage.peak_bytes, size))


def awkward(plan: Plan) -> None:
    """Small models, each awkward in one way. The SQNR is the worst output's, not centred."""
    cases = plan.folder("cases")
    header("Model", "Size", "SQNR", "Time")
    for folder in sorted(cases.iterdir()):
        ours = quantize(plan, folder, home="awkward")
        size, sqnr = ours.report["size_ratio"], _plain_sqnr(folder, ours.model)
        row(folder.name, f"{size:.3f}", f"{sqnr:.1f} dB", duration(ours.usage.seconds))


def stablehlo(plan: Plan) -> None:
    """The same models as JAX exports them, each from a cold start, and scored in IREE."""
    models = plan.models_for_recipes()
    header("Model", "Options", "Size", "SQNR", "Speedup", "Predicted", "Time", "Peak")
    for name, flags in ("resnet18", ""), ("minilm", ""), ("minilm", "--min-speedup 1.5"):
        ours = quantize(plan, models / name, *flags.split(), home=f"iree {flags}", format="mlir")
        score = score_of(plan, models / name, ours.model, IREE)
        row(name, flags, *scored(score), predicted(ours), *_used(ours))


def _plain_sqnr(folder: Path, quantized: Path) -> float:
    samples = dict(np.load(folder / "evaluation.npz"))
    original = Session(folder / "model.onnx", Purpose.TIMING)
    candidate = Session(quantized, Purpose.TIMING)
    sums = []
    for index in range(len(next(iter(samples.values())))):
        feed = {name: array[index : index + 1] for name, array in samples.items()}
        pairs = zip(original.run(feed), candidate.run(feed), strict=True)
        floats = [(y.astype(float), guess) for y, guess in pairs if y.dtype.kind == "f"]
        sums.append([(np.square(y).sum(), np.square(guess - y).sum()) for y, guess in floats])
    signal, noise = np.sum(sums, axis=0).T
    return float(np.min(10 * np.log10(signal / np.maximum(noise, 1e-30))))


def _used(result: Result) -> tuple[str, str]:
    return duration(result.usage.seconds), mebibytes(result.usage.peak_bytes)
