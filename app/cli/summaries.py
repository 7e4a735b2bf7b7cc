"""Reports as a person reads them."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ByteSize

from quantsat.app import files
from quantsat.app.cli.output import plain, print_table
from quantsat.app.wording import worded_metrics
from quantsat.solver.report import (
    ComparisonReport,
    Figures,
    QuantizationReport,
    TradeoffPoint,
    TradeoffReport,
)

if TYPE_CHECKING:
    from quantsat.solver.infer.report import InferReport

_NOISIEST = 3


def is_page(report: Path | None) -> bool:
    return report is not None and files.format_of(report, ("json", "html")) == "html"


def save_report(
    report: QuantizationReport | ComparisonReport, name: Path | None, draft: Path
) -> None:
    if is_page(name):
        from quantsat.app.html_report import render

        files.write_bytes(draft, render(report).encode())
    elif name:
        files.write_json(draft, report)


def print_quantization(report: QuantizationReport, output: Path) -> None:
    proof = "optimal" if report.status == "optimal" else f"within {report.gap:.1%} of optimal"
    print_table(
        [
            ("Wrote", f"{output}, for {report.target}"),
            *_figures(report, "held-out samples"),
            ("Objective", f"{report.objective} ({proof})"),
            *_layers(report),
        ]
    )
    _print_notes(report.notes)


def print_comparison(report: ComparisonReport) -> None:
    worst = [f"{each.name} ({each.sqnr_db:.1f} dB)" for each in report.layers[:_NOISIEST]]
    print_table(
        [*_figures(report, "samples"), *([("Error grows at", ", ".join(worst))] if worst else [])]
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
        print_table(
            [("size", "speedup", "SQNR" if points[0].kl is None else "KL"), *map(_point, points)]
        )


def _print_notes(notes: list[str]) -> None:
    for note in notes:
        print("Note:", plain(note))


def _figures(report: Figures, samples: str) -> list[tuple[str, str]]:
    sizes = f"{_size(report.bytes)}, from {_size(report.original_bytes)}"
    timing = "measured" if report.speedup_measured else "predicted"
    prompt = f" decoding, {ratio:.2f}x for a prompt" if (ratio := report.prompt_speedup) else ""
    is_known = report.speedup_measured or isinstance(report, QuantizationReport)
    return [
        ("Size", f"{report.size_ratio:.3f} ({sizes})"),
        ("Speedup", f"{report.speedup:.2f}x{prompt} ({timing})" if is_known else "not measured"),
        ("SQNR", _fidelity(report, samples)),
        *((each.title, f"{each.figure} {each.remark}") for each in worded_metrics(report)),
        *_loading(report),
    ]


def _fidelity(report: Figures, samples: str) -> str:
    if report.sqnr_db is None:
        return "not measured"
    where = f"on {report.held_out_samples} {samples}" if report.held_out_samples else ""
    worst = min(report.outputs, key=lambda output: output.sqnr_db, default=None)
    if worst and len(report.outputs) > 1:
        where = f"at {worst.name}, the worst of {len(report.outputs)} outputs, {where}"
    part = f" ({worst.part})" if worst and worst.part else ""
    return f"{report.sqnr_db:.1f} dB{part} {where}"


def _loading(report: Figures) -> list[tuple[str, str]]:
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
    fidelity = f"{point.sqnr_db:.1f} dB" if point.kl is None else f"{point.kl:.2g}"
    return f"{point.size_ratio:.3f}", f"{point.speedup:.2f}x", fidelity


def _size(count: int) -> str:
    return ByteSize(count).human_readable(decimal=True, separator=" ")
