"""Real models, quantized by quantsat and by its peers. Each quantizer is a process of its own."""

import statistics
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.inputs.models import write_large_model, write_tenfold
from benchmarks.plan import Plan
from benchmarks.quantizers import Figures, Result, Runtime, quantize, run_peer, score_of
from benchmarks.tables import duration, header, mebibytes, ratio, row
from quantsat.solver.backends.onnxruntime.runtime import Purpose, Session

# Each model's best trade-offs among the peers' recipes.
RIVALS = {
    "resnet18": ["ort-minmax", "ort-int4"],
    "mobilenetv2": ["ort-minmax", "nncf-accuracy-control", "ort-int4"],
    "mobilenetv3": ["ort-minmax", "nncf-accuracy-control"],
    "minilm": ["ort-dynamic", "nncf", "ort-blockwise-int4"],
    "distilbert": ["ort-dynamic", "nncf", "ort-blockwise-int4"],
}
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
OPENVINO_RIVALS = {name: ["nncf"] for name in ("resnet18", "mobilenetv2", "minilm")}
ONNX_RUNTIME = Runtime("onnxruntime-vnni")
LITERT = Runtime("litert", "tflite", "litert")
OPENVINO = Runtime("openvino", scorer_flags=("--openvino",))
IMAGE_MODELS = ["resnet18", "mobilenetv2", "mobilenetv3"]
SMALL_SIZES = {"resnet18": 0.14, "mobilenetv2": 0.18}
USABLE_DB = 10


def defaults(plan: Plan) -> None:
    """With no options. "Predicted" is the speedup by quantsat's latency model, and "Loaded" the
    most memory that loading the result takes.
    """
    _with_no_demands(plan, ONNX_RUNTIME, RIVALS, home="defaults")


def _with_no_demands(plan: Plan, runtime: Runtime, names: Iterable[str], home: str) -> None:
    models, recipes = plan.folder("models"), plan.folder("recipes") / runtime.subfolder
    header("Model", "Size", "SQNR", "Speedup", "Predicted", "Loaded", "Float", "Time", "Peak")
    for name in names:
        ours = quantize(plan, models / name, home=home, format=runtime.format)
        score = score_of(recipes, models / name, ours.model, *runtime.scorer_flags)
        loaded = (
            mebibytes(round(ours.report[key])) for key in ("memory_bytes", "float_memory_bytes")
        )
        row(name, *_scored(score), _predicted(ours), *loaded, *_used(ours))


def rivals(plan: Plan) -> None:
    """quantsat gets `onnxruntime-vnni`, as the peers assume VNNI, with 1.01 times the peer's size
    and 0.95 times its speedup as budgets.
    """
    _against(plan, ONNX_RUNTIME, RIVALS, home="rivals")


def litert(plan: Plan) -> None:
    """As .tflite, scored in LiteRT: with no options, against ai-edge-quantizer under the budgets
    of `rivals`, and in integers throughout.
    """
    _with_no_demands(plan, LITERT, LITERT_RIVALS, home="litert")
    _against(plan, LITERT, LITERT_RIVALS, home="litert")
    models, recipes = plan.folder("models"), plan.folder("recipes") / LITERT.subfolder
    header("Model", "Target", "Size", "SQNR", "Speedup", "Top-1", "Float top-1")
    for name, target in INTEGER_TARGETS.items():
        flags, folder = ("--target", target, "--integer-io"), models / name
        result = quantize(plan, folder, *flags, home="litert", format=LITERT.format)
        ours, original = (
            score_of(recipes, folder, m) for m in (result.model, folder / "model.tflite")
        )
        row(name, target, *_scored(ours), f"{ours['accuracy']:.1%}", f"{original['accuracy']:.1%}")


def openvino(plan: Plan) -> None:
    """Scored in OpenVINO, against NNCF under the budgets of `rivals`."""
    _against(plan, OPENVINO, OPENVINO_RIVALS, home="openvino")


def _against(plan: Plan, runtime: Runtime, peers: Mapping[str, list[str]], home: str) -> None:
    models, recipes = plan.folder("models"), plan.folder("recipes") / runtime.subfolder
    scored = "SQNR", "Speedup"
    header("Model", "Peer", "Size", *scored, "quantsat's size", *scored, "Predicted", "Gain")
    gains = []
    for name, recipe in ((model, each) for model in peers for each in peers[model]):
        rival = run_peer(plan.peer_python, recipes, models / name, recipe, runtime.format).model
        theirs = score_of(recipes, models / name, rival, *runtime.scorer_flags)
        flags = ["--target", runtime.target, "--max-size", f"{int(1.01 * rival.stat().st_size)}B"]
        flags += ["--min-speedup", f"{0.95 * theirs['speedup']:.3f}"]
        flags += ["--objective", "fidelity", "--min-sqnr", "0"]
        result = quantize(plan, models / name, *flags, home=home, format=runtime.format)
        ours = score_of(recipes, models / name, result.model, *runtime.scorer_flags)
        gain = ours["sqnr_db"] - theirs["sqnr_db"]
        if theirs["sqnr_db"] >= USABLE_DB:
            gains.append(gain)
        verdict = (
            f"{gain:+.1f} dB{' (too slow)' if ours['speedup'] < 0.9 * theirs['speedup'] else ''}"
        )
        row(name, recipe, *_scored(theirs), *_scored(ours), _predicted(result), verdict)
    row(
        f"Median where the peer has {USABLE_DB} dB",
        *[""] * 8,
        f"{statistics.median(gains):+.1f} dB",
    )


def small(plan: Plan) -> None:
    """Accuracy under a tight `--max-size`."""
    models, recipes = plan.folder("models"), plan.folder("recipes")
    header("Model", "Size", "SQNR", "Speedup", "Top-1", "Float top-1")
    for name, size in SMALL_SIZES.items():
        folder = models / name
        result = quantize(plan, folder, "--max-size", size, home="defaults")
        ours = score_of(recipes, folder, result.model)
        original = score_of(recipes, folder, folder / "model.onnx")
        row(name, *_scored(ours), f"{ours['accuracy']:.1%}", f"{original['accuracy']:.1%}")


def times(plan: Plan) -> None:
    """The whole command, beside NNCF's search. The second budget is `--max-size 0.22`."""
    models, recipes = plan.folder("models"), plan.folder("recipes")
    header(
        "Model", "NNCF accuracy control", "quantsat, cold", "Faster by", "Second budget", "Of cold"
    )
    ratios = []
    for name in IMAGE_MODELS:
        folder = models / name
        theirs = run_peer(plan.peer_python, recipes, folder, "nncf-accuracy-control").usage.seconds
        cold = quantize(plan, folder, home="times").usage.seconds
        warm = quantize(plan, folder, "--max-size", 0.22, home="times").usage.seconds
        ratios.append(theirs / cold)
        first = duration(theirs), duration(cold), ratio(theirs, cold)
        row(name, *first, duration(warm), f"{warm / cold:.2f}")
    row("Geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}x", "", "")


def memory(plan: Plan) -> None:
    """The ratio is to the usual samples' peak, or for the perceptron, to the model's size."""
    models = plan.folder("models")
    header("Model", "Input", "Time", "Peak", "Ratio")
    with TemporaryDirectory(dir=plan.scratch) as scratch:
        more, large = Path(scratch, "more.npz"), Path(scratch, "large")
        for name in "mobilenetv2", "minilm":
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
    models, recipes = plan.folder("models"), plan.folder("recipes")
    header("Model", "Options", "Size", "SQNR", "Speedup", "Predicted", "Time", "Peak")
    for name, flags in ("resnet18", ""), ("minilm", ""), ("minilm", "--min-speedup 1.5"):
        ours = quantize(plan, models / name, *flags.split(), home=f"iree {flags}", format="mlir")
        score = score_of(recipes / "iree", models / name, ours.model)
        row(name, flags, *_scored(score), _predicted(ours), *_used(ours))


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


def _scored(score: Figures) -> tuple[str, ...]:
    return f"{score['size']:.3f}", f"{score['sqnr_db']:.1f} dB", f"{score['speedup']:.2f}x"


def _predicted(result: Result) -> str:
    return f"{result.report['predicted_speedup']:.2f}x"


def _used(result: Result) -> tuple[str, str]:
    return duration(result.usage.seconds), mebibytes(result.usage.peak_bytes)
