"""Evidence for an ONNX model: measured noise, observed shapes, and sizes as they are written."""

import math
from collections.abc import Mapping

import numpy as np

from quantsat.ir.core import Module, Value
from quantsat.ir.formats import onnx
from quantsat.ir.types import bit_width, element_type
from quantsat.solver.graph.model import Anchor, ConstraintGraph
from quantsat.solver.measure.fidelity import BROKEN
from quantsat.solver.prepare.weights import Constants
from quantsat.solver.price.costs import Costs
from quantsat.solver.price.footprint import Footprint
from quantsat.solver.price.latency import Shape, declared_shape
from quantsat.solver.price.noise import MeasuredNoise
from quantsat.solver.rewrite.export import shorten_names
from quantsat.solver.rewrite.packing import planes
from quantsat.solver.targets import Format

# The bytes of the nodes and small constants that come with each way of storing a tensor.
_CAST_BYTES = 32
_SCALING_BYTES = 190
_PLANE_BYTES = 100

SAFE_BITS = 8
"""Where nothing can tell what fewer bits would do, a weight takes them only to meet a budget."""


class MeasuredEvidence:
    bytes_per_cast = 110

    def __init__(
        self,
        module: Module,
        graph: ConstraintGraph,
        constants: Constants,
        shapes: Mapping[Value, Shape],
        measured: MeasuredNoise,
        footprint: Footprint,
        original_bytes: int,
    ) -> None:
        self._constants, self._shapes, self._measured = constants, shapes, measured
        self._folds = graph.target.folds_constants
        self.footprint, self.original_bytes = footprint, original_bytes
        self.fixed_loaded: float = footprint.fixed_bytes
        self.fixed_bytes = _bytes_without_constants(module, graph)

    def shape(self, value: Value) -> Shape:
        return self._shapes.get(value) or declared_shape(value)

    def noise(self, anchor: Anchor, format: Format, smoothed: bool = False) -> float:
        noise = self._measured.noise(anchor, format, smoothed)
        return noise if noise < BROKEN else BROKEN  # Also for NaN, from tensors that hold one.

    def drowns(self, anchor: Anchor, format: Format) -> bool:
        return format.bits < SAFE_BITS and self._measured.is_unvouched(anchor.value)

    def stored(self, value: Value, format: Format | None) -> Costs:
        size = self._stored_bytes(value, format)
        return self.footprint.stored(value, format, size)._replace(bytes=size)

    def read(self, use: Anchor, stored: Format | None, wanted: Format | None) -> Costs:
        return self.footprint.read(use, stored, wanted)

    def _stored_bytes(self, value: Value, format: Format | None) -> float:
        count = math.prod(self.shape(value))
        if format is None:
            return count * (bit_width(element_type(value.type)) or 32) / 8
        if format.encoding == "float":
            return 2 * count + _CAST_BYTES
        if not format.weights:
            own_scales = 4 * count if format.is_derived and not self._folds else 0
            return count * format.bits / 8 + own_scales + self.bytes_per_cast
        weight = self._constants.weights[value]
        scales = 1 if format.granularity == "tensor" else weight.channels * weight.blocks(format)
        if not self._folds:
            return count / (2 if format.bits == 4 else 1) + 5 * scales + self.bytes_per_cast
        unpacking = _PLANE_BYTES * len(planes(format.bits))
        scale_bytes = scales * (4 if format.block_size else 2)
        return count * format.bits / 8 + scale_bytes + _SCALING_BYTES + unpacking


def _bytes_without_constants(module: Module, graph: ConstraintGraph) -> int:
    skeleton, ops, _ = onnx.clone(module)
    empty = onnx.constant(skeleton, np.zeros(0, np.float32))
    for site in graph.sites:
        if site.is_constant:
            ops[site.op].attributes = empty.attributes
    shorten_names(skeleton)
    return len(onnx.serialize(skeleton))
