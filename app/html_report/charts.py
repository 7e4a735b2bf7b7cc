"""Where the points of the trade-off curves go. The template draws them."""

import math
from dataclasses import dataclass

from quantsat.solver.report import QuantizationReport

Point = tuple[float, float]

_MOST_STEPS = 6
# Points above this would flatten the part of the curve where there is something to choose.
_ALL_BUT_EXACT_DB = 60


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
class Chart:
    """SQNR against one other figure."""

    title: str
    label: str
    x: Axis
    y: Axis
    curve: list[Point]
    chosen: Point | None


def tradeoff_charts(report: QuantizationReport) -> list[Chart]:
    if report.tradeoff is None:
        return []
    by_size = [(point.size_ratio, point.sqnr_db) for point in report.tradeoff.by_size]
    by_speed = [(point.speedup, point.sqnr_db) for point in report.tradeoff.by_speed]
    charts = [
        _chart("Fidelity by size", "Size ratio", by_size, report.size_ratio, report.sqnr_db),
        _chart("Fidelity by speed", "Speedup", by_speed, report.speedup, report.sqnr_db),
    ]
    return [chart for chart in charts if chart]


def _chart(
    title: str, label: str, points: list[Point], figure: float, sqnr_db: float | None
) -> Chart | None:
    chosen = (figure, sqnr_db) if sqnr_db is not None and math.isfinite(sqnr_db) else None
    ceiling = max(_ALL_BUT_EXACT_DB, chosen[1] + 10 if chosen else 0)
    curve = sorted({point for point in points if point[1] <= ceiling})
    if not curve:
        return None
    xs, ys = zip(*curve, *([chosen] if chosen else []), strict=True)
    return Chart(title, label, Axis.covering([*xs], 0.01), Axis.covering([*ys], 1), curve, chosen)
