"""Evidence for IR with statistics, where noise can only be estimated from ranges."""

import math

from quantsat.ir.core import Value
from quantsat.ir.interfaces import Shape
from quantsat.ir.types import bit_width, element_type
from quantsat.solver.encode.types import grids_of
from quantsat.solver.graph.model import Anchor, Cluster, ConstraintGraph
from quantsat.solver.price.costs import FREE, Costs
from quantsat.solver.read.values import declared_shape, is_constant
from quantsat.solver.targets import Format

# Past this many times a tensor's width, a coarser grid loses nothing more.
_COARSEST_STEP = 1e3
_FEWEST_WORTH_STORING = 64


def is_pointless_to_round(graph: ConstraintGraph, value: Value) -> bool:
    """A small constant that only float ops use saves no time, and less than its casts take."""
    return (
        is_constant(value)
        and math.prod(declared_shape(value)) < _FEWEST_WORTH_STORING
        and all(use.site and use.site.rewrite == "expressed-only" for use in graph.uses(value))
    )


class EstimatedEvidence:
    """Takes each tensor to fill its own range evenly, and its error to reach the output undamped.

    Size counts the bytes of float constants, as a program's text says nothing of its cost.
    """

    fixed_bytes = 0
    fixed_loaded = 0.0
    bytes_per_cast = 0

    def __init__(self, graph: ConstraintGraph, most_noise: float) -> None:
        self._graph, self._most_noise = graph, most_noise
        self._steps: dict[tuple[Cluster, int], float] = {}
        constants = (site.op.result for site in graph.sites if site.is_constant)
        self.original_bytes = sum(round(self.stored(value, None).bytes) for value in constants)

    def shape(self, value: Value) -> Shape:
        return declared_shape(value)

    def stored(self, value: Value, format: Format | None) -> Costs:
        bits = format.bits if format else bit_width(element_type(value.type)) or 32
        return Costs(bytes=-(-math.prod(self.shape(value)) * bits // 8))

    def read(self, use: Anchor, stored: Format | None, wanted: Format | None) -> Costs:
        return FREE

    def noise(self, anchor: Anchor, format: Format, smoothed: bool = False) -> float:
        own = self._graph.ranges.get(anchor.value) or anchor.cluster.range
        if format.is_derived or own is None or not (width := own.high - own.low or abs(own.high)):
            return 0.0
        return min(self._step(anchor, format) / width, _COARSEST_STEP) ** 2

    def is_too_coarse(self, anchor: Anchor, format: Format) -> bool:
        """Where every format is too coarse, the finest does not count, so that it is taken."""
        if is_pointless_to_round(self._graph, anchor.value):
            return True
        if (noise := self.noise(anchor, format)) <= self._most_noise:
            return False
        others = map(self._graph.target.formats.get, anchor.formats)
        return any(
            other is None or other.bits > format.bits or self.noise(anchor, other) < noise
            for other in others
        )

    def _step(self, anchor: Anchor, format: Format) -> float:
        """The root mean square of the scales."""
        key = anchor.cluster, id(format)  # A format is slow to hash, and the target keeps it alive.
        if key not in self._steps:
            scales = [grid.scale for grid in grids_of(anchor, format)]
            self._steps[key] = math.hypot(*scales) / math.sqrt(len(scales))
        return self._steps[key]
