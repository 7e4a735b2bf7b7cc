"""What constants take in a compiled module, and once IREE has loaded it."""

import math

from quantsat.ir.core import Module, Value
from quantsat.ir.interfaces import as_linear
from quantsat.ir.tensors import without_repeats
from quantsat.solver.calibrate.declared import readable_value
from quantsat.solver.graph.model import Anchor, ConstraintGraph
from quantsat.solver.price.costs import FREE, Costs
from quantsat.solver.read.values import declared_shape, float_bytes
from quantsat.solver.read.weights import Constants
from quantsat.solver.targets import Format

# Each channel has a scale, and for an integer kernel the sum of its weights, as integer and float.
_BYTES_PER_CHANNEL = 12
_LEAST_FIXED_BYTES = 1 << 13
_RUNTIME_BYTES = 4 << 20


class IreeStorage:
    bytes_per_cast = 1000
    transient_loaded = 0.0

    def __init__(
        self, module: Module, graph: ConstraintGraph, constants: Constants, original_bytes: int
    ) -> None:
        self._module, self._weights, self.original_bytes = module, constants.weights, original_bytes
        values = (site.op.result for site in graph.sites if site.is_constant)
        in_constants = round(sum(self.stored(value, None).bytes for value in values))
        self.fixed_bytes = max(original_bytes - in_constants, _LEAST_FIXED_BYTES)
        self.fixed_loaded: float = _RUNTIME_BYTES + self.fixed_bytes
        uses = (use for value in self._weights for use in graph.uses(value))
        tiled = sum(self.read(use, None, None).loaded for use in uses)
        self.float_loaded: float = self.fixed_loaded + in_constants + tiled

    def stored(self, value: Value, format: Format | None) -> Costs:
        assert value.producer is not None
        array = readable_value(value.producer, self._module)
        if format and value in self._weights:
            size: float = math.prod(declared_shape(value)) * format.bits / 8
            size += _BYTES_PER_CHANNEL * self._weights[value].channels
        else:
            size = float_bytes(value) if array is None else without_repeats(array).nbytes
        return Costs(bytes=size, loaded=size)

    def read(self, use: Anchor, stored: Format | None, wanted: Format | None) -> Costs:
        """As it loads, IREE makes a tiled copy of what a product reads as it is stored."""
        layer = as_linear(use.site.op) if use.site and use.index == 1 else None
        if layer and (wanted or not (stored or layer.window)):
            return Costs(loaded=self.stored(use.value, wanted).bytes)
        return FREE
