"""Reads a table into columns a part at a time, so that it is never in memory as objects.

A fault is worded by reading the whole table as a `Problem`, since only that can name its place.
"""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import msgspec

from quantsat.ir.collector import collector_paused
from quantsat.ir.errors import InputError
from quantsat.solver.assignment.columns import Columns
from quantsat.solver.assignment.problem import Choice, Link, Problem, plain_data

T = TypeVar("T")

_PARTS = ("choices", "links")
_BATCH = 128


class _Outline(Problem, frozen=True):
    choices: list[msgspec.Raw]  # type: ignore[assignment]
    links: list[msgspec.Raw] = msgspec.field(default_factory=list)  # type: ignore[assignment]


@collector_paused()
def read_json(text: str | bytes) -> Columns:
    try:
        outline = msgspec.json.decode(text, type=_Outline)
        choices = map(msgspec.json.Decoder(Choice).decode, outline.choices)
        return Columns(outline, choices, map(msgspec.json.Decoder(Link).decode, outline.links))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return Columns.of(Problem.from_json(text))


@collector_paused()
def read_data(table: Problem | Mapping[str, object]) -> Columns:
    fields: Any = msgspec.structs.asdict(table) if isinstance(table, Problem) else table
    parts = {}
    if isinstance(fields, Mapping):
        parts = {name: fields[name] for name in _PARTS if isinstance(fields.get(name), list)}
        fields = {**fields, **{name: [] for name in parts}}
    try:
        rest = Problem.from_data(fields)
        choices = _checked(parts.get("choices", rest.choices), list[Choice])
        return Columns(rest, choices, _checked(parts.get("links", rest.links), list[Link]))
    except (InputError, msgspec.ValidationError):
        return Columns.of(Problem.from_data(table))


def _checked(items: list[Any], kind: type[list[T]]) -> Iterator[T]:
    for start in range(0, len(items), _BATCH):
        yield from msgspec.convert(plain_data(items[start : start + _BATCH]), kind)
