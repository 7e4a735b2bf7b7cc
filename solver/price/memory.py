"""When each activation, and each converted copy of it, is held in memory."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple, TypeVar

from quantsat.ir.core import Module, Value
from quantsat.ir.errors import LimitError
from quantsat.solver.graph.build import is_float
from quantsat.solver.graph.hints import HINTS, Origins
from quantsat.solver.graph.model import ConstraintGraph
from quantsat.solver.targets import FLOAT

T = TypeVar("T")

MAX_LIVE_ENTRIES = 20_000_000
"""The most tensors, summed over all steps, that a memory budget is checked for."""


class Span(NamedTuple):
    value: Value
    copy: str | None
    """The format of a converted copy, or None for the value as it is computed."""
    first: int
    last: int


def spans(module: Module, graph: ConstraintGraph) -> Iterator[Span]:
    """Steps are positions in program order. A copy is held over all the users that may take it."""
    steps = {op: step for step, op in enumerate(module.walk())}
    origins = Origins()
    for op, step in steps.items():
        arguments = (
            value for region in op.regions for block in region.blocks for value in block.arguments
        )
        for value in filter(is_float, [*op.results, *arguments]):
            if origins.constant(value):
                continue
            last = max([step, *map(steps.__getitem__, value.users)])
            # A hint takes over its operand's memory, so the two are not held together.
            yield Span(value, None, min(step + (op.name in HINTS), last), last)
            uses = [(use.site.op, use) for use in graph.uses.get(value, []) if use.site]
            ruled = {user for user, use in uses if not use.is_expressed}
            taken = {FLOAT: [steps[user] for user in value.users if user not in ruled]}
            for user, use in uses:
                for format in use.formats:
                    taken.setdefault(format, []).append(steps[user])
            for format, used in taken.items():
                if used:
                    yield Span(value, format, min(used), max(used))


def live_together(held: Iterable[tuple[Span, T]]) -> Iterator[list[T]]:
    """Each largest set of things that are held at one step."""
    live: dict[int, T] = {}
    has_grown, entries = False, 0
    for _, ends, position, item in _events(held):
        if not ends:
            live[position], has_grown = item, True
            continue
        if has_grown:
            if (entries := entries + len(live)) > MAX_LIVE_ENTRIES:
                raise LimitError(
                    f"too many tensors are live at once to plan for: over {MAX_LIVE_ENTRIES:,}, "
                    "summed over all steps",
                    "max_activation_memory",
                )
            yield list(live.values())
        has_grown = False
        del live[position]


def peak_of(held: Iterable[tuple[Span, float]]) -> float:
    changes = (-size if ends else size for _, ends, _, size in _events(held))
    return max(accumulate(changes), default=0)


def _events(held: Iterable[tuple[Span, T]]) -> list[tuple[int, bool, int, T]]:
    """Starts and ends in order. Within a step, results are made before operands are released."""
    return sorted(
        (step, ends, position, item)
        for position, (span, item) in enumerate(held)
        for step, ends in ((span.first, False), (span.last, True))
    )
