"""When each activation, and each converted copy of it, is held in memory."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

import networkx as nx

from quantsat.ir.core import Block, Module, Operation, Value
from quantsat.solver.graph.model import Picks
from quantsat.solver.price.costs import Pricer
from quantsat.solver.read.hints import HINTS, Origins
from quantsat.solver.read.values import floats_defined_by
from quantsat.solver.targets import FLOAT


class Span(NamedTuple):
    """The first and last step at which something is held. Steps are ops in program order."""

    first: int
    last: int


class Lifetimes:
    def __init__(self, module: Module, pricer: Pricer) -> None:
        self._pricer, self._graph = pricer, pricer.graph
        self._steps = {op: step for step, op in enumerate(module.walk())}
        self._region_ends = {
            op: self._steps[deque(op.walk(), maxlen=1)[0]] for op in self._steps if op.regions
        }
        self._loop_ends = dict(self._ends_of_loops())
        self.activations: dict[Value, Span] = {}
        """When each float value that is no constant is held, in the format that it is made in."""
        origins = Origins()
        for op in self._steps:
            for value in floats_defined_by(op):
                if not origins.constant(value):
                    self.activations[value] = self._span(value, op)

    def copies(self, value: Value) -> dict[str, Span]:
        """When a copy in each format would be held: over all the users that may take it."""
        anchors = self._graph.uses(value) if value in self._graph.sources else []
        uses = [(use.site.op, use) for use in anchors if use.site]
        ruled = {user for user, use in uses if not use.is_expressed}
        takers = {FLOAT: [user for user in value.users if user not in ruled]}
        for user, use in uses:
            for format in use.formats:
                takers.setdefault(format, []).append(user)
        return {
            format: Span(min(map(self._steps.__getitem__, users)), self._last_need(value, users))
            for format, users in takers.items()
            if users
        }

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
            yield span, live_bytes(value, source.picked_format(picks))
            taken = graph.conversions(value, picks)
            for format, copy in self.copies(value).items() if taken else ():
                if format in taken:
                    yield copy, live_bytes(value, format)

    def _span(self, value: Value, op: Operation) -> Span:
        """`op` yields the value, or holds the block whose argument it is."""
        owner, step = value.owner, self._steps[op]
        if isinstance(owner, Block) and owner.first and owner is not op.regions[0].blocks[0]:
            step = self._steps[owner.first]
        last = max(step, self._last_need(value, value.users))
        # A hint takes over its operand's memory, so the two are not held together.
        made = min(step + (op.name in HINTS), last)
        # Blocks may come in any order, so a user may stand before the definition.
        return Span(min([made, *map(self._steps.__getitem__, value.users)]), last)

    def _last_need(self, value: Value, users: Iterable[Operation]) -> int:
        """A user in a loop, or in another op's region, may run again until that has ended."""
        home, last = value.owner if isinstance(value.owner, Block) else value.owner.block, 0
        for user in users:
            while home and user.block and user.block is not home:
                last = max(last, self._loop_ends.get(user.block, 0))
                if user.block.region is home.region or user.parent is None:
                    break
                user = user.parent
                last = max(last, self._region_ends[user])
            last = max(last, self._steps[user])
        return last

    def _ends_of_loops(self) -> Iterator[tuple[Block, int]]:
        """Each block that can branch round to itself, with the last step of its loop."""
        branches: nx.DiGraph[Block] = nx.DiGraph()
        branches.add_edges_from(
            (op.block, target) for op in self._steps if op.block for target in op.successors
        )
        for loop in nx.strongly_connected_components(branches):
            if any(target in loop for block in loop for target in branches[block]):
                end = max(self._steps[block.last] for block in loop if block.last)
                yield from ((block, end) for block in loop)
