"""Fills the page's template from a report."""

import base64
import hashlib
import math
import re
from collections import Counter, defaultdict
from functools import cache
from importlib.resources import files

import jinja2

from quantsat.app.demands import flag_of
from quantsat.app.html_report.charts import tradeoff_charts
from quantsat.app.wording import worded_metrics
from quantsat.solver.report import SIDE_BRANCH, ComparisonReport, Layer, QuantizationReport

_NOISIEST = 5
_HALF_THE_NOISE_DB = 3
_MOST_DB = 200  # that min_sqnr takes

FOLDER = files("quantsat.app.html_report")


def environment(package: str) -> jinja2.Environment:
    """For a package's templates, in which every value is text unless it is marked as safe."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def script_source() -> str:
    """What lets the page's script, and no other, run under a Content-Security-Policy."""
    digest = hashlib.sha256(_read("report.js").encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


def render(report: QuantizationReport | ComparisonReport) -> str:
    shared = {
        "report": report,
        "metrics": worded_metrics(report),
        "style": _read("theme.css") + _read("report.css"),
        "script_source": script_source(),
    }
    if isinstance(report, ComparisonReport):
        return _template("comparison").render(shared)
    noisy = (layer for layer in report.layers if layer.noise_share)
    return _template("report").render(
        shared,
        noisiest=sorted(noisy, key=lambda layer: -layer.noise_share)[:_NOISIEST],
        better=_flag_for_half_the_noise(report),
        charts=tradeoff_charts(report),
        formats=_by_format(report.layers),
        reasons=Counter(layer.reason for layer in report.layers if layer.reason).most_common(),
        side_branch=SIDE_BRANCH,
        graph=report.graph.model_dump() if report.graph else None,
        script=_read("report.js"),
    )


@cache
def _template(name: str) -> jinja2.Template:
    templates = environment("quantsat.app.html_report")
    templates.filters.update(duration=_duration, percent=_percent, pin=pin_flag)
    return templates.get_template(f"{name}.html.jinja")


@cache
def _read(name: str) -> str:
    return FOLDER.joinpath(name).read_text(encoding="utf-8")


def pin_flag(name: str) -> str:
    """The flag that keeps just this layer float. A pin is a glob, stripped of white space."""
    literal = re.sub(r"[*?[]|^\s|\s$", r"[\g<0>]", name)
    return flag_of("pin", f"{literal}=float")


def _flag_for_half_the_noise(report: QuantizationReport) -> str | None:
    if report.prompt_speedup and (kl := report.metrics.get("kl")):
        return flag_of("max_kl", float(f"{kl / 2:.2g}"))
    if (sqnr_db := report.sqnr_db) is None or sqnr_db + _HALF_THE_NOISE_DB > _MOST_DB:
        return None
    return flag_of("min_sqnr", math.ceil(sqnr_db + _HALF_THE_NOISE_DB))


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
