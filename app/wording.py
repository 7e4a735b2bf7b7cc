"""Metrics in words, the same in the terminal and on a page."""

from typing import NamedTuple

from quantsat.solver.report import Figures

# The title of each, how its number is written, and what follows that.
_METRICS = {
    "agreement": ("Agreement", ".1%", "the same answers"),
    "accuracy": ("Accuracy", ".1%", ""),
    "kl": ("KL", ".3g", "nats"),
    "perplexity": ("Perplexity", ".4g", ""),
    "cosine": ("Cosine", ".5f", ""),
    "score": ("Score", ".4g", ""),
}


class Worded(NamedTuple):
    title: str
    figure: str
    remark: str


def worded_metrics(report: Figures) -> list[Worded]:
    worded = []
    for name, (title, style, words) in _METRICS.items():
        if name in report.metrics:
            if (baseline := report.metrics.get(f"float_{name}")) is not None:
                words = f"against float's {baseline:{style}}"
            interval = report.intervals[name]
            remark = f"{words} ({interval.low:{style}} to {interval.high:{style}})".strip()
            worded.append(Worded(title, f"{report.metrics[name]:{style}}", remark))
    return worded
