"""Where the points of the trade-off curves go. The template draws them."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from quantsat.solver.metrics.kl import KL_PER_NOISE
from quantsat.solver.metrics.sqnr import decibels
from quantsat.solver.report import QuantizationReport, TradeoffPoint

_MOST_STEPS = 6
# Points above this would flatten the part of the curve where there is something to choose.
_ALL_BUT_EXACT_DB = 60


class Point(NamedTuple):
    along: float
    sqnr_db: float
    other: float


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    @classmethod
    def covering(cls, values: list[float], least_span: float) -> "Axis":
        """An axis with round ticks."""
        low, high = min(values), max(values)
        rough = max(high - low, least_span) / _MOST_STEPS
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        first = math.floor(low / step)
        return cls([n * step for n in range(first, max(math.ceil(high / step), first + 1) + 1)])

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1."""
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


@dataclass(frozen=True)
class Figure:
    name: Literal["size_ratio", "speedup"]
    label: str
    word: str


_SIZE, _SPEED = Figure("size_ratio", "Size ratio", "size"), Figure("speedup", "Speedup", "speed")


@dataclass(frozen=True)
class Chart:
    """SQNR against the figure that has a budget, and on a second axis the one that pays for it."""

    along: Figure
    other: Figure
    x: Axis
    y: Axis
    other_y: Axis
    curve: list[Point]
    chosen: Point | None
    fidelity: str


def tradeoff_charts(report: QuantizationReport) -> list[Chart]:
    if report.tradeoff is None:
        return []
    charts = [
        _chart(report, report.tradeoff.by_size, _SIZE, _SPEED),
        _chart(report, report.tradeoff.by_speed, _SPEED, _SIZE),
    ]
    return [chart for chart in charts if chart]


def _chart(
    report: QuantizationReport, points: list[TradeoffPoint], along: Figure, other: Figure
) -> Chart | None:
    def point(figures: QuantizationReport | TradeoffPoint, sqnr_db: float) -> Point:
        return Point(getattr(figures, along.name), sqnr_db, getattr(figures, other.name))

    # A decoder's curve is its KL, on a scale of decibels.
    is_kl = "kl" in report.metrics and any(each.kl is not None for each in points)
    sqnr_db = decibels(report.metrics["kl"] / KL_PER_NOISE) if is_kl else report.sqnr_db
    chosen = point(report, sqnr_db) if sqnr_db is not None and math.isfinite(sqnr_db) else None
    ceiling = max(_ALL_BUT_EXACT_DB, chosen.sqnr_db + 10 if chosen else 0)
    curve = sorted({point(each, each.sqnr_db) for each in points if each.sqnr_db <= ceiling})
    if not curve:
        return None
    xs, ys, others = map(list, zip(*curve, *([chosen] if chosen else []), strict=True))
    axes = Axis.covering(xs, 0.01), Axis.covering(ys, 1), Axis.covering([0, *others], 0.01)
    return Chart(along, other, *axes, curve, chosen, "KL, dB (20 is 0.03)" if is_kl else "SQNR, dB")
