"""When each activation, and each converted copy of it, is held in memory."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from typing import NamedTuple, TypeVar

from quantsat.ir.core import Module, Value
from quantsat.ir.errors import LimitError
from quantsat.solver.graph.hints import HINTS, Origins
from quantsat.solver.graph.model import Picks
from quantsat.solver.graph.values import is_float
from quantsat.solver.price.costs import Pricer
from quantsat.solver.targets import FLOAT

T = TypeVar("T")

MAX_LIVE_ENTRIES = 20_000_000
"""The most tensors, summed over all steps, that a memory budget is checked for."""


class Span(NamedTuple):
    """The first and last step at which something is held. Steps are ops in program order."""

    first: int
    last: int


class Lifetimes:
    def __init__(self, module: Module, pricer: Pricer) -> None:
        self._pricer, self._graph = pricer, pricer.graph
        self._steps = {op: step for step, op in enumerate(module.walk())}
        self.activations: dict[Value, Span] = {}
        """When each float value that is no constant is held, in the format that it is made in."""
        origins = Origins()
        for op, step in self._steps.items():
            blocks = [block for region in op.regions for block in region.blocks]
            for value in chain(op.results, *[block.arguments for block in blocks]):
                if is_float(value) and not origins.constant(value):
                    last = max([step, *map(self._steps.__getitem__, value.users)])
                    # A hint takes over its operand's memory, so the two are not held together.
                    self.activations[value] = Span(min(step + (op.name in HINTS), last), last)

    def copies(self, value: Value) -> dict[str, Span]:
        """When a copy in each format would be held: over all the users that may take it."""
        uses = [(use.site.op, use) for use in self._graph.uses.get(value, []) if use.site]
        ruled = {user for user, use in uses if not use.is_expressed}
        steps = {FLOAT: [self._steps[user] for user in value.users if user not in ruled]}
        for user, use in uses:
            for format in use.formats:
                steps.setdefault(format, []).append(self._steps[user])
        return {format: Span(min(used), max(used)) for format, used in steps.items() if used}

    def peak_bytes(self, picks: Picks) -> float:
        """The most that is held at one step, with these kernels."""
        changes = [0.0] * (len(self._steps) + 1)
        for (first, last), size in self._held(picks):
            changes[first] += size
            changes[last + 1] -= size
        return max(accumulate(changes))

    def _held(self, picks: Picks) -> Iterator[tuple[Span, float]]:
        graph, live_bytes = self._graph, self._pricer.live_bytes
        for value, span in self.activations.items():
            if (source := graph.sources.get(value)) is None:
                yield span, live_bytes(value, FLOAT)
                continue
            computed = source.picked_format(picks)
            yield span, live_bytes(value, computed)
            taken = {use.picked_format(picks) for use in graph.uses[value]}
            if graph.has_float_user(value):
                taken.add(FLOAT)
            taken.discard(computed)
            for format, copy in self.copies(value).items() if taken else ():
                if format in taken:
                    yield copy, live_bytes(value, format)


def live_together(held: Iterable[tuple[Span, T]]) -> Iterator[list[T]]:
    """Each largest set of things that are held at one step."""
    # Within a step, results are made before operands are released.
    events = sorted(
        (step, ends, position, item)
        for position, (span, item) in enumerate(held)
        for step, ends in ((span.first, False), (span.last, True))
    )
    live: dict[int, T] = {}
    has_grown, entries = False, 0
    for _, ends, position, item in events:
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
