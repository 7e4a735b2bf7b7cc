"""When each activation, and each converted copy of it, is held in memory."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple, TypeVar

from quantsat.ir.core import CONSTANTS, Module, Value
from quantsat.solver.graph.build import is_float
from quantsat.solver.graph.model import ConstraintGraph
from quantsat.solver.targets import FLOAT

T = TypeVar("T")


class Span(NamedTuple):
    value: Value
    copy: str | None
    """The format of a converted copy, or None for the value as it is computed."""
    first: int
    last: int


def spans(module: Module, graph: ConstraintGraph) -> Iterator[Span]:
    """Steps are positions in program order. A copy is held over all the users that may take it."""
    steps = {op: step for step, op in enumerate(module.walk())}
    for op, step in steps.items():
        arguments = (
            value for region in op.regions for block in region.blocks for value in block.arguments
        )
        for value in filter(is_float, [*op.results, *arguments]):
            if op.name in CONSTANTS:
                continue
            yield Span(value, None, step, max([step, *map(steps.__getitem__, value.users)]))
            takers = dict.fromkeys(value.users, (FLOAT,)) | {
                use.site.op: tuple(use.formats) for use in graph.uses.get(value, []) if use.site
            }
            for format in dict.fromkeys(name for names in takers.values() for name in names):
                used = [steps[user] for user, names in takers.items() if format in names]
                yield Span(value, format, min(used), max(used))


def live_together(held: Iterable[tuple[Span, T]]) -> Iterator[list[T]]:
    """Each largest set of things that are held at one step."""
    live: dict[int, T] = {}
    has_grown = False
    for _, ends, position, item in _events(held):
        if not ends:
            live[position], has_grown = item, True
            continue
        if has_grown:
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
