"""The cost of every option in a constraint graph."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple, Protocol

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.interfaces import Shape, Trait, has_trait
from quantsat.ir.types import bit_width, element_type
from quantsat.solver.graph.kernels import can_feed
from quantsat.solver.graph.model import Anchor, ConstraintGraph, Site
from quantsat.solver.price.clock import Clock, Workload
from quantsat.solver.price.latency import conversion_steps
from quantsat.solver.targets import FLOAT, Format, Kernel, LatencyTable


class Costs(NamedTuple):
    bytes: float = 0
    latency: float = 0
    """As a share of the float program's time."""
    noise: float = 0
    """The power of the output's error over that of its signal."""
    memory: float = 0
    """Bytes of live activations."""
    penalty: float = 0
    """What to avoid ahead of any objective, and accept only where the demands leave no choice."""
    loaded: float = 0
    """Bytes of memory that loading the model takes."""
    unpacked: float = 0
    """Those among them that only the steps of unpacking weights take."""
    prompt: float = 0
    """For a decoder, whose `latency` is that of a decoding step: the same share for a prompt."""

    def plus(self, other: "Costs") -> "Costs":
        return Costs(*map(operator.add, self, other))

    @staticmethod
    def total(parts: Iterable["Costs"]) -> "Costs":
        return Costs(*map(math.fsum, zip(*parts, strict=True)))


FREE = Costs()
SHUNNED = Costs(penalty=4)
"""A conversion that the target shuns. It is worse than a format that is too coarse."""


class Evidence(Protocol):
    """What is known of one program: estimated from its ranges, or measured on samples."""

    original_bytes: int
    """The size that a size ratio refers to."""
    fixed_bytes: int
    """The part of the result's size that no choice changes."""
    fixed_loaded: float
    """The same for the memory that loading it takes."""
    bytes_per_cast: int
    """What the file grows by for each tensor that is quantized or dequantized."""

    def shape(self, value: Value) -> Shape: ...

    def stored(self, value: Value, format: Format | None) -> Costs:
        """The size of a constant in a format, scales included, and the memory that it takes."""

    def read(self, use: Anchor, stored: Format | None, wanted: Format | None) -> Costs:
        """The memory that it takes to give an op its constant in the format that it wants."""

    def noise(self, anchor: Anchor, format: Format, smoothed: bool = False) -> float:
        """The output noise from rounding this tensor alone."""

    def is_too_coarse(self, anchor: Anchor, format: Format) -> bool:
        """Whether the format is too coarse for this tensor, whatever the budgets allow."""


class Pricer:
    def __init__(
        self,
        module: Module,
        graph: ConstraintGraph,
        evidence: Evidence,
        table: LatencyTable,
        workloads: Sequence[Workload] = (),
    ) -> None:
        """A decoder has two `workloads`, its step and its prompt. Else the evidence has the one."""
        self.graph, self.evidence = graph, evidence
        self._clocks = [Clock(module, e, table) for e in workloads or [Workload(evidence.shape)]]
        self.features = self._clocks[0].features
        self.float_nanoseconds = self._clocks[0].float_nanoseconds
        decided = {site.op for site in graph.sites}
        others = [op for op in self.features if op not in decided]
        rest = self._timed(lambda clock: sum(map(clock.kernel, others)) + clock.start)
        self.fixed = rest._replace(bytes=evidence.fixed_bytes, loaded=evidence.fixed_loaded)
        """What no choice changes."""

    def unruled(self, op: Operation) -> Costs:
        """Running an op that the target has no rule for."""
        return self._timed(lambda clock: clock.kernel(op))

    def kernel(self, site: Site, kernel: Kernel) -> Costs:
        """Running an op with a kernel, or storing a constant in a format."""
        if site.is_constant:
            return self._stored(site.results[0], self.graph.format(site.results[0], kernel))
        bits, roundings = 32, []
        for anchor, format in self.graph.formats(site, kernel).items():
            bits = min(bits, format.bits)
            if format.is_dynamic:
                roundings.append(Costs(noise=self.evidence.noise(anchor, format)))
            elif anchor.kind == "result" and not site.is_exact:
                roundings.append(self._rounding(anchor, format))
        costs = self._timed(lambda clock: clock.kernel(site.op, kernel.name, bits))
        costs = costs._replace(penalty=kernel.last_resort)
        return reduce(Costs.plus, roundings, costs)

    def conversion(self, anchor: Anchor, source: str, wanted: str) -> Costs:
        """Making the anchor's value, which is computed in one format, available in another."""
        if source == wanted:
            return FREE
        shape = self.evidence.shape(anchor.value)
        is_pooled = source == FLOAT and self._leads_to_pool(anchor)
        formats, steps = self.graph.target.formats, conversion_steps(source, wanted)
        costs = self._timed(
            lambda clock: sum(
                clock.conversion(anchor.value, result, formats[integer].bits, is_pooled=is_pooled)
                for result, integer in steps
            )
        )
        format = formats.get(wanted)
        if format is None or format.is_derived:
            return costs
        if format.is_dynamic:
            smoothing = 2 * shape[-1] if format.smoothed and shape else 0
            return costs._replace(bytes=self.evidence.bytes_per_cast + smoothing)
        if source != FLOAT and self.graph.target.conversions == "last-resort":
            costs = costs.plus(SHUNNED)
        return costs.plus(self._rounding(anchor, format))

    def feeding(self, stored: str, anchor: Anchor, kernel: Kernel) -> Costs | None:
        """Giving an operand its constant, which is stored in a format. None if that cannot be."""
        formats = self.graph.target.formats
        wanted = self.graph.format(anchor, kernel)
        if can_feed(self.graph, stored, anchor, kernel):
            costs = self.evidence.read(anchor, formats.get(stored), wanted)
            if not (wanted and wanted.weights):
                return costs
            if anchor.index == 0 and formats[stored].bits < wanted.bits:
                return costs.plus(self._unpacking(anchor))
            if not self._is_smoothed(anchor, kernel):
                return costs
            noise = self.evidence.noise
            source = self.graph.sources[anchor.value]
            return costs._replace(
                noise=noise(source, formats[stored], True) - noise(source, formats[stored])
            )
        # A user of a shared constant can have a copy of its own, in the format that it wants.
        if wanted is None or not anchor.value.is_shared:
            return None
        if wanted.weights and self.graph.target.folds_constants:
            return None
        return self._stored(anchor, wanted)

    def live_bytes(self, value: Value, format_name: str) -> float:
        format = self.graph.target.formats.get(format_name)
        bits = format.bits if format else bit_width(element_type(value.type)) or 32
        return math.prod(self.evidence.shape(value)) * bits / 8

    def _timed(self, share: Callable[[Clock], float]) -> Costs:
        step, *prompt = map(share, self._clocks)
        return Costs(latency=step, prompt=sum(prompt))

    def _leads_to_pool(self, anchor: Anchor) -> bool:
        """Whether a pool takes the operand, or what ops that only select make of it."""
        while anchor.kind == "operand" and (site := anchor.site) and site.is_exact and site.results:
            if has_trait(site.op, Trait.POOL):
                return True
            if len(uses := self.graph.uses(site.results[0].value)) != 1:
                break
            anchor = uses[0]
        return False

    def _unpacking(self, table: Anchor) -> Costs:
        """The rows of a packed table are unpacked as they are looked up."""
        assert table.site is not None
        rows = table.site.op.results[0]
        return self._timed(lambda clock: clock.conversion(rows, "packed", 32))

    def _is_smoothed(self, anchor: Anchor, kernel: Kernel) -> bool:
        first = self.graph.target.formats.get(kernel.operand(0))
        return first is not None and first.smoothed and anchor.index == 1

    def _stored(self, anchor: Anchor, format: Format | None) -> Costs:
        size = self.evidence.stored(anchor.value, format)
        if format is None or format.is_derived:
            return size
        return self._rounding(anchor, format)._replace(bytes=0).plus(size)

    def _rounding(self, anchor: Anchor, format: Format) -> Costs:
        return Costs(
            bytes=self.evidence.bytes_per_cast,
            noise=self.evidence.noise(anchor, format),
            penalty=self.evidence.is_too_coarse(anchor, format),
        )
