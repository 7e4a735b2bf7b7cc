"""Draws each peer's SQNR beside quantsat's, as an SVG file that needs no other."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Template

_TEMPLATE = Path(__file__).with_name("picture.svg.jinja")
_LEFT, _RIGHT, _TICK_DB = 270, 635, 10


class Match(NamedTuple):
    model: str
    peer: str
    theirs: float
    ours: float | None
    """None where quantsat refused the budgets."""
    too_slow: bool = False


def draw(matches: Sequence[Match], path: Path) -> None:
    values = [db for each in matches for db in (each.theirs, each.ours) if db is not None]
    low = _TICK_DB * math.floor((min(values) - 3) / _TICK_DB)  # With room for a dot's figure.
    high = _TICK_DB * math.ceil(max(values) / _TICK_DB)
    template = Template(
        _TEMPLATE.read_text("utf-8"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    picture = template.render(
        matches=matches,
        ticks=range(low, high + 1, _TICK_DB),
        x=lambda db: round(_LEFT + (_RIGHT - _LEFT) * (db - low) / (high - low)),
    )
    path.write_text(picture + "\n", "utf-8")
