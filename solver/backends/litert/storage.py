"""What constants take in a `.tflite` file, and once LiteRT has loaded it."""

import math
from functools import cache

from quantsat.ir.cloning import clone
from quantsat.ir.core import Module, Value
from quantsat.ir.dialects import tfl
from quantsat.ir.formats import tflite
from quantsat.ir.interfaces import as_linear
from quantsat.solver.backends.litert.constants import (
    HALVING_BYTES,
    layers_biased_by,
    stays_float16,
)
from quantsat.solver.graph.model import Anchor, ConstraintGraph
from quantsat.solver.price.costs import Costs
from quantsat.solver.read.values import declared_shape, float_bytes
from quantsat.solver.read.weights import Constants
from quantsat.solver.targets import Format

_BUFFER_BYTES, _SCALES_BYTES = 24, 40
_RUNTIME_BYTES = 2 << 20


class LiteRtStorage:
    bytes_per_cast = 60
    transient_loaded = 0.0

    def __init__(
        self, module: Module, graph: ConstraintGraph, constants: Constants, original_bytes: int
    ) -> None:
        self._weights = constants.weights
        self._is_halved = cache(lambda v: stays_float16(v, module) and not layers_biased_by(v))
        values = [site.op.result for site in graph.sites if site.is_constant]
        self.original_bytes, self.fixed_bytes = original_bytes, _bytes_without(module, values)
        self.fixed_loaded: float = _RUNTIME_BYTES + self.fixed_bytes
        parts = [self.stored(value, None) for value in values]
        parts += (self.read(use, None, None) for value in values for use in graph.uses(value))
        self.float_loaded = self.fixed_loaded + Costs.total(parts).loaded

    def stored(self, value: Value, format: Format | None) -> Costs:
        size = self._stored_bytes(value, format) + _BUFFER_BYTES
        # The file is mapped, so of a table only the rows that are looked up get loaded.
        is_table = value in self._weights and self._weights[value].is_table
        return Costs(bytes=size, loaded=0 if is_table else size)

    def read(self, use: Anchor, stored: Format | None, wanted: Format | None) -> Costs:
        """XNNPACK packs a copy of each layer's weights, after it has expanded them if it must."""
        value = use.value
        is_expanded = not wanted and (stored is not None or self._is_halved(value))
        is_packed = bool(use.site and use.index == 1 and as_linear(use.site.op))
        size = math.prod(declared_shape(value)) * (wanted.bits if wanted else 32) / 8
        return Costs(bytes=HALVING_BYTES * is_expanded, loaded=size * (is_expanded + is_packed))

    def _stored_bytes(self, value: Value, format: Format | None) -> float:
        count = math.prod(declared_shape(value))
        if format is None or (format.encoding == "float" and layers_biased_by(value)):
            return float_bytes(value) / (2 if self._is_halved(value) else 1)
        size = count * format.bits / 8
        if format.encoding == "float":
            return size
        if not format.weights:
            return size + _SCALES_BYTES + (4 * count if format.is_derived else 0)
        weight = self._weights[value]
        scales = 1 if format.granularity == "tensor" else weight.channels * weight.blocks(format)
        # Zero points have eight bytes each. Layers of one width share them, as tables seldom can.
        each = 2 if format.block_size else 12 if weight.is_table else 5
        return size + _SCALES_BYTES + scales * each


def _bytes_without(module: Module, constants: list[Value]) -> int:
    skeleton, ops, _ = clone(module)
    for value in constants:
        assert value.producer is not None
        ops[value.producer].name, ops[value.producer].location = tfl.EMPTY, None
    return len(tflite.serialize(skeleton))
