"""Fills the page's template from a report."""

import base64
import hashlib
from collections import Counter, defaultdict
from importlib.resources import files

import jinja2

from quantsat.app.html_report.charts import tradeoff_charts
from quantsat.solver.report import Layer, QuantizationReport


def render(report: QuantizationReport) -> str:
    folder = files("quantsat.app.html_report")
    template, style, script = (
        folder.joinpath(name).read_text(encoding="utf-8")
        for name in ("report.html.jinja", "report.css", "report.js")
    )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(duration=_duration, percent=_percent)
    return environment.from_string(template).render(
        report=report,
        charts=tradeoff_charts(report),
        formats=_by_format(report.layers),
        reasons=Counter(layer.reason for layer in report.layers if layer.reason).most_common(),
        graph=report.graph.model_dump() if report.graph else None,
        style=style,
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _by_format(layers: list[Layer]) -> list[list[Layer]]:
    """The layers grouped by kernel and weight format, largest first."""
    groups: dict[tuple[str, str | None], list[Layer]] = defaultdict(list)
    for layer in layers:
        groups[layer.kernel, layer.weights].append(layer)
    return sorted(groups.values(), key=lambda group: -sum(layer.bytes for layer in group))


def _duration(microseconds: float) -> str:
    if microseconds >= 1000:
        return f"{microseconds / 1000:,.2f} ms"
    return f"{microseconds:.1f} µs"


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"
