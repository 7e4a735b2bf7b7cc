"""The memory that ONNX Runtime takes to load a model, which is far more than its weights.

It holds each constant as it is stored, each tensor that it computes from one, and most kernels' own
arrangement of their weights. What it frees stays with the process, unless that is very large.

The figures are from stacks of 1 to 64 like layers, in ONNX Runtime 1.32 on x86 Linux. They are on
the low side for float weights and on the high side for the others, so that a limit holds.
"""

from quantsat.ir.core import Module, Value
from quantsat.ir.interfaces import is_lookup
from quantsat.ir.interfaces.onnx import CONV, GEMM, MATMUL
from quantsat.solver.backends.onnxruntime.lower.packing import unpacking_bytes
from quantsat.solver.backends.onnxruntime.releases import Features
from quantsat.solver.graph.model import Anchor, ConstraintGraph
from quantsat.solver.price.costs import FREE, Costs
from quantsat.solver.read.values import float_bytes
from quantsat.solver.read.weights import Constants, Weight
from quantsat.solver.targets import Format

_SESSION_BYTES, _BYTES_PER_OP = 10 << 20, 6 << 10
_OVERHEAD = 1.05
# Bytes for each weight. A float convolution's filters are copied into blocks of channels, and the
# memory that expanding them left behind takes a part of that.
_FILTERS, _EXPANDED_FILTERS = 5.8, 4.4
_MATRIX, _EXPANDED_MATRIX = 0.2, 0.8
_INTEGER_KERNEL = 1.2
_BLOCK_KERNEL = 1.4  # Of the stored bytes.


class Footprint:
    def __init__(
        self,
        module: Module,
        graph: ConstraintGraph,
        constants: Constants,
        features: Features,
        *,
        prices_the_peak: bool,
    ) -> None:
        """For a moment, the largest constant is held twice. Unless the model `prices_the_peak`,
        that always counts as in float, so that saving there buys nothing that stays resident.
        """
        self._graph, self._weights, self._features = graph, constants.weights, features
        self._prices_the_peak = prices_the_peak
        values = [site.op.result for site in graph.sites if site.is_constant]
        self._largest = max(values, key=float_bytes, default=None)
        self.fixed_bytes = _SESSION_BYTES + _BYTES_PER_OP * sum(1 for _ in module.walk())
        stored = sum(self.stored(value, None, float_bytes(value)).loaded for value in values)
        uses = (use for value in values for use in graph.uses(value))
        read = sum(self.read(use, None, None).loaded for use in uses)
        self.transient_bytes = float_bytes(self._largest) if self._largest else 0
        self.float_bytes = self.fixed_bytes + stored + read

    def stored(self, value: Value, format: Format | None, file_bytes: float) -> Costs:
        costs = Costs(loaded=_OVERHEAD * file_bytes)
        if value is self._largest:
            is_priced = self._prices_the_peak and format
            costs = costs.plus(Costs(loaded=file_bytes if is_priced else float_bytes(value)))
        if format and self._graph.has_float_user(value):
            costs = costs.plus(self._expanded(value, format))
        return costs

    def read(self, use: Anchor, stored: Format | None, wanted: Format | None) -> Costs:
        """What it adds that an op takes a constant as `wanted`. None stands for float."""
        assert use.site is not None
        op, weight = use.site.op, self._weights.get(use.value)
        is_layer = weight is not None and op.name in (CONV, GEMM, MATMUL) and use.index == 1
        if wanted is None:
            costs = self._expanded(use.value, stored) if stored else FREE
            if not (weight and is_layer):
                return costs
            plain, expanded = (
                (_FILTERS, _EXPANDED_FILTERS) if op.name == CONV else (_MATRIX, _EXPANDED_MATRIX)
            )
            is_expanded = stored is not None and stored.encoding == "integer"
            return costs.plus(
                Costs(loaded=weight.array.size * (expanded if is_expanded else plain))
            )
        if weight is None or stored is None or is_lookup(op):
            return FREE
        if wanted.block_size:
            return Costs(loaded=weight.array.size * stored.bits / 8 * _BLOCK_KERNEL)
        is_transposed = op.name == GEMM and weight.axis == 0
        copies = Costs(loaded=weight.array.size * (_INTEGER_KERNEL + is_transposed))
        return copies.plus(self._unpacked(weight, stored))

    def _unpacked(self, weight: Weight, format: Format) -> Costs:
        if format.bits >= 8 or not self._graph.target.folds_constants:
            return FREE
        as_int4 = format.bits == 4 and self._features.casts_int4 and not weight.is_table
        steps = weight.array.size * unpacking_bytes(format.bits, as_int4=as_int4)
        return Costs(loaded=_OVERHEAD * (steps + weight.array.size), unpacked=steps)

    def _expanded(self, value: Value, format: Format) -> Costs:
        """Making floats of a constant as the model loads."""
        if format.encoding == "float":
            return Costs(loaded=_OVERHEAD * float_bytes(value))
        if (weight := self._weights.get(value)) is None or not format.weights:
            return FREE
        steps = 4 if format.block_size else 2
        narrowed = weight.array.nbytes if weight.array.itemsize != 4 else 0
        floats = Costs(loaded=_OVERHEAD * (steps * 4 * weight.array.size + narrowed))
        return floats.plus(self._unpacked(weight, format))
