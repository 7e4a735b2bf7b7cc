"""The cost of every option in a constraint graph."""

import math
import operator
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple, Protocol

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.interfaces import Shape, Trait, has_trait
from quantsat.ir.types import bit_width, element_type
from quantsat.solver.graph.kernels import can_feed
from quantsat.solver.graph.model import Anchor, ConstraintGraph, Site
from quantsat.solver.price import latency
from quantsat.solver.price.latency import CONVERT, RUN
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
        self, module: Module, graph: ConstraintGraph, evidence: Evidence, table: LatencyTable
    ) -> None:
        self.graph, self.evidence, self._table = graph, evidence, table
        self._conversion_latencies: dict[tuple[Shape, str, str, bool], float] = {}
        self.features = latency.model_features(module, evidence.shape)
        start = latency.nanoseconds(table, RUN, FLOAT, 32, {"call": 1})
        self.float_nanoseconds = max(start + sum(map(self._float_nanoseconds, self.features)), 1e-9)
        decided = {site.op for site in graph.sites}
        rest = sum(self.unruled(op).latency for op in self.features if op not in decided)
        rest += start / self.float_nanoseconds
        self.fixed = Costs(evidence.fixed_bytes, rest, loaded=evidence.fixed_loaded)
        """What no choice changes."""

    def unruled(self, op: Operation) -> Costs:
        """Running an op that the target has no rule for."""
        return Costs(latency=self._float_nanoseconds(op) / self.float_nanoseconds)

    def kernel(self, site: Site, kernel: Kernel) -> Costs:
        """Running an op with a kernel, or storing a constant in a format."""
        if site.is_constant:
            return self._stored(site.results[0], self.graph.format(site.results[0], kernel))
        features, is_exact = self.features[site.op], site.is_exact
        bits, roundings = 32, []
        for anchor, format in self.graph.formats(site, kernel).items():
            bits = min(bits, format.bits)
            if format.is_dynamic:
                roundings.append(Costs(noise=self.evidence.noise(anchor, format)))
            elif anchor.kind == "result" and not is_exact:
                roundings.append(self._rounding(anchor, format))
        time = latency.nanoseconds(self._table, site.op.name, kernel.name, bits, features)
        costs = Costs(latency=time / self.float_nanoseconds, penalty=kernel.last_resort)
        return reduce(Costs.plus, roundings, costs)

    def conversion(self, anchor: Anchor, source: str, wanted: str) -> Costs:
        """Making the anchor's value, which is computed in one format, available in another."""
        if source == wanted:
            return FREE
        shape = self.evidence.shape(anchor.value)
        is_pooled = source == FLOAT and self._leads_to_pool(anchor)
        costs = Costs(latency=self._conversion_latency(shape, source, wanted, is_pooled))
        format = self.graph.target.formats.get(wanted)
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
                return costs._replace(latency=self._unpacking_latency(anchor))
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

    def _conversion_latency(self, shape: Shape, source: str, wanted: str, is_pooled: bool) -> float:
        if (key := (shape, source, wanted, is_pooled)) not in self._conversion_latencies:
            formats = self.graph.target.formats
            features = latency.conversion_features(shape, is_pooled=is_pooled)
            time = sum(
                latency.nanoseconds(self._table, CONVERT, result, formats[integer].bits, features)
                for result, integer in latency.conversion_steps(source, wanted)
            )
            self._conversion_latencies[key] = time / self.float_nanoseconds
        return self._conversion_latencies[key]

    def _leads_to_pool(self, anchor: Anchor) -> bool:
        """Whether a pool takes the operand, or what ops that only select make of it."""
        while anchor.kind == "operand" and (site := anchor.site) and site.is_exact and site.results:
            if has_trait(site.op, Trait.POOL):
                return True
            if len(uses := self.graph.uses(site.results[0].value)) != 1:
                break
            anchor = uses[0]
        return False

    def _unpacking_latency(self, table: Anchor) -> float:
        """The rows of a packed table are unpacked as they are looked up."""
        assert table.site is not None
        features = latency.conversion_features(self.evidence.shape(table.site.op.results[0]))
        time = latency.nanoseconds(self._table, CONVERT, "packed", 32, features)
        return time / self.float_nanoseconds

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

    def _float_nanoseconds(self, op: Operation) -> float:
        return latency.nanoseconds(self._table, op.name, FLOAT, 32, self.features[op])
