"""Reports as a person reads them."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ByteSize

from quantsat.app.cli.output import plain, print_table
from quantsat.solver.report import QuantizationReport, TradeoffPoint, TradeoffReport

if TYPE_CHECKING:
    from quantsat.solver.infer.report import InferReport

_NOISIEST = 3


def print_quantization(report: QuantizationReport, output: Path) -> None:
    sizes = f"{_size(report.bytes)}, from {_size(report.original_bytes)}"
    timing = "measured" if report.speedup_measured else "predicted"
    proof = "optimal" if report.status == "optimal" else f"within {report.gap:.1%} of optimal"
    print_table(
        [
            ("Wrote", f"{output}, for {report.target}"),
            ("Size", f"{report.size_ratio:.3f} ({sizes})"),
            ("Speedup", f"{report.speedup:.2f}x ({timing})"),
            ("SQNR", _fidelity(report)),
            *_loading(report),
            ("Objective", f"{report.objective} ({proof})"),
            *_layers(report),
        ]
    )
    _print_notes(report.notes)


def print_inference(report: "InferReport", output: Path) -> None:
    print_table(
        [
            ("Wrote", f"{output}, for {report.target}"),
            ("Types", f"{len(report.types)} values quantized ({report.status})"),
            ("Size", f"{report.size_ratio:.3f} (of the constants)"),
            ("Speedup", f"{report.speedup:.2f}x (predicted)"),
            ("SQNR", f"{report.sqnr_db:.1f} dB (estimated from the ranges)"),
        ]
    )
    _print_notes([*report.notes, *(f"{each.location}: {each.reason}" for each in report.skipped)])


def print_tradeoff(report: TradeoffReport) -> None:
    print(f"Predicted for {plain(report.target)}.")
    for title, points in ("By size", report.by_size), ("By speed", report.by_speed):
        print(f"\n{title}")
        print_table([("size", "speedup", "SQNR"), *map(_point, points)])


def _print_notes(notes: list[str]) -> None:
    for note in notes:
        print("Note:", plain(note))


def _fidelity(report: QuantizationReport) -> str:
    if report.sqnr_db is None:
        return "not measured"
    where = f"on {report.held_out_samples} held-out samples" if report.held_out_samples else ""
    worst = min(report.outputs, key=lambda output: output.sqnr_db, default=None)
    if worst and len(report.outputs) > 1:
        where = f"at {worst.name}, the worst of {len(report.outputs)} outputs, {where}"
    part = f" ({worst.part})" if worst and worst.part else ""
    return f"{report.sqnr_db:.1f} dB{part} {where}"


def _loading(report: QuantizationReport) -> list[tuple[str, str]]:
    rows = [("Needs", report.needs)] if report.needs else []
    if report.memory_bytes is not None and report.float_memory_bytes is not None:
        sizes = f"{_size(report.memory_bytes)}, from {_size(report.float_memory_bytes)}"
        rows.insert(0, ("Memory", f"{sizes} (loads in {report.load_seconds:.2f} s)"))
    return rows


def _layers(report: QuantizationReport) -> list[tuple[str, str]]:
    kernels = Counter(layer.kernel for layer in report.layers)
    weights = Counter(layer.weights for layer in report.layers if layer.weights)
    noisiest = sorted(report.layers, key=lambda layer: -layer.noise_share)[:_NOISIEST]
    rows = {
        "Kernels": [f"{count} {name}" for name, count in kernels.most_common()],
        "Weights": [f"{count} {name}" for name, count in weights.most_common()],
        "Noisiest": [
            f"{each.name} {each.noise_share:.0%}" for each in noisiest if each.noise_share
        ],
    }
    return [(title, ", ".join(items)) for title, items in rows.items() if items]


def _point(point: TradeoffPoint) -> tuple[str, str, str]:
    return f"{point.size_ratio:.3f}", f"{point.speedup:.2f}x", f"{point.sqnr_db:.1f} dB"


def _size(count: int) -> str:
    return ByteSize(count).human_readable(decimal=True, separator=" ")
