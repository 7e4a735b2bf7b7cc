"""Language models, from their exported folders and a text file."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.inputs.decoders import Sizes, write_decoder, write_text
from benchmarks.measure import TOOLS, Usage, launch, unless_conflict
from benchmarks.plan import Plan
from benchmarks.quantizers import Figures
from benchmarks.tables import duration, header, mebibytes, ratio, row

_GENAI = "smollm2-genai"
_RECIPES = ("genai-int4", "genai-k-quant", "genai-k-quant-mixed")
_LLAMA_TYPES = ("IQ4_XS", "Q4_K_M")
_SCORED = ("MB", "KL", "Decoding", "Prompt", "Loaded, over the size")
_TENFOLD = Sizes(49_152, 576, 1536, 9, 27), Sizes(49_152, 2048, 5504, 16, 25)


def decoders(plan: Plan) -> None:
    """SmolLM2-135M-Instruct with no options, from a cold start, then with `--max-size 100MB`."""
    models = plan.models_for_recipes()
    header("Form", *_SCORED, "Predicted", "Time", "Peak", "Second budget")
    for name in "smollm2", _GENAI:
        score, usage, report = _quantize(plan, name)
        again = _run(plan, models / name, "--max-size", "100MB")
        used = duration(usage.seconds), mebibytes(usage.peak_bytes), duration(again.seconds)
        row(name, *_scored(score), f"{report['predicted_speedup']:.2f}x", *used)


def language_rivals(plan: Plan) -> None:
    """quantsat gets 1.01 times a peer's size as its budget, and beside ONNX Runtime GenAI, 0.95
    times its decoding speed. llama.cpp has an importance matrix, and must be on PATH.
    """
    folder, recipes = plan.models_for_recipes() / _GENAI, plan.folder("recipes") / "language"
    header("Peer", "MB", "KL", "Decoding", *(f"quantsat's {e}" for e in _SCORED), "Share of the KL")
    _, lines = launch(plan.peer_python, recipes / "llamacpp.py", folder, *_LLAMA_TYPES)
    peers = dict(zip(_LLAMA_TYPES, map(json.loads, lines.splitlines()), strict=True))
    for name in (*_RECIPES, *_LLAMA_TYPES):
        if name in _RECIPES and not (folder / name).exists():
            launch(plan.peer_python, recipes / "peers.py", folder, name)
        theirs = peers.get(name) or _score(plan, folder, folder / name)
        flags = ["--max-size", f"{1.01 * theirs['mb']:.2f}MB"]
        if speedup := theirs.get("decode_speedup"):
            flags += ["--min-speedup", f"{0.95 * speedup:.2f}"]
        figures = f"{theirs['mb']:.1f}", f"{theirs['kl']:.3f}", f"{speedup:.2f}x" if speedup else ""
        if result := unless_conflict(partial(_quantize, plan, _GENAI, *flags)):
            ours = result[0]
            row(name, *figures, *_scored(ours), f"{ours['kl'] / theirs['kl']:.2f}")
        else:
            row(name, *figures, *[""] * len(_SCORED), "conflict")


def large_decoders(plan: Plan) -> None:
    """Generated decoders with random weights, on 4,000 tokens, with no options."""
    header("File", "Time", "Peak", "Peak over the file")
    for sizes in _TENFOLD:
        with TemporaryDirectory(dir=plan.scratch) as name:
            write_decoder(Path(name, "export"), sizes)
            write_text(Path(name, "calibration.txt"), sizes, 200, 20)
            size = sum(file.stat().st_size for file in Path(name, "export").glob("*.onnx*"))
            usage = _run(plan, Path(name))
        peak = mebibytes(usage.peak_bytes), ratio(usage.peak_bytes, size)
        row(mebibytes(size), duration(usage.seconds), *peak)


def _run(plan: Plan, folder: Path, *flags: str) -> Usage:
    shutil.rmtree(output := plan.scratch / "quantized", ignore_errors=True)
    files = (
        "--samples",
        folder / "calibration.txt",
        "-o",
        output,
        "--report",
        plan.scratch / "r.json",
    )
    return launch(TOOLS / "quantsat", "quantize", folder / "export", *files, *flags)[0]


def _quantize(plan: Plan, name: str, *flags: str) -> tuple[Figures, Usage, Figures]:
    usage = _run(plan, folder := plan.folder("models") / name, *flags)
    report = json.loads((plan.scratch / "r.json").read_text())
    return _score(plan, folder, plan.scratch / "quantized"), usage, report


def _score(plan: Plan, folder: Path, result: Path) -> Figures:
    scorer = plan.folder("recipes") / "language" / "score.py"
    return dict(json.loads(launch(sys.executable, scorer, folder, result / "model.onnx")[1]))


def _scored(score: Figures) -> tuple[str, ...]:
    speeds = (f"{score[key]:.2f}x" for key in ("decode_speedup", "prefill_speedup"))
    loaded = ratio(score["peak_mib"] * 2**20, score["mb"] * 1e6)
    return f"{score['mb']:.1f}", f"{score['kl']:.3f}", *speeds, loaded
