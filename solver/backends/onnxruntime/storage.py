"""What constants take in an ONNX file, and in ONNX Runtime's memory."""

import math

import numpy as np

from quantsat.ir.cloning import clone
from quantsat.ir.core import Module, Value
from quantsat.ir.formats import onnx
from quantsat.solver.backends.onnxruntime.footprint import Footprint
from quantsat.solver.backends.onnxruntime.lower.blocks import PLANES
from quantsat.solver.backends.onnxruntime.lower.export import shorten_names
from quantsat.solver.backends.onnxruntime.lower.packing import planes
from quantsat.solver.backends.onnxruntime.releases import Features
from quantsat.solver.graph.model import Anchor, ConstraintGraph
from quantsat.solver.price.costs import Costs
from quantsat.solver.read.values import declared_shape, float_bytes
from quantsat.solver.read.weights import Constants
from quantsat.solver.targets import Format

# The bytes of the nodes and small constants that come with each way of storing a tensor.
_CAST_BYTES = 32
_SCALING_BYTES = 190
_PLANE_BYTES = 100
_PRODUCT_BYTES = 400


class OnnxStorage:
    bytes_per_cast = 110

    def __init__(
        self,
        module: Module,
        graph: ConstraintGraph,
        constants: Constants,
        features: Features,
        original_bytes: int,
        *,
        prices_the_peak: bool,
    ) -> None:
        self._constants, self._folds = constants, graph.target.folds_constants
        self._footprint = Footprint(
            module, graph, constants, features, prices_the_peak=prices_the_peak
        )
        self.original_bytes = original_bytes
        self.fixed_bytes = bytes_without_constants(module, graph)
        self.fixed_loaded: float = self._footprint.fixed_bytes
        self.float_loaded = self._footprint.float_bytes
        self.transient_loaded: float = self._footprint.transient_bytes

    def stored(self, value: Value, format: Format | None) -> Costs:
        size = self._stored_bytes(value, format)
        return self._footprint.stored(value, format, size)._replace(bytes=size)

    def read(self, use: Anchor, stored: Format | None, wanted: Format | None) -> Costs:
        return self._footprint.read(use, stored, wanted)

    def _stored_bytes(self, value: Value, format: Format | None) -> float:
        count = math.prod(declared_shape(value))
        if format is None:
            return float_bytes(value)
        if format.encoding == "float":
            return 2 * count + _CAST_BYTES
        if not format.weights:
            own_scales = 4 * count if format.is_derived and not self._folds else 0
            return count * format.bits / 8 + own_scales + self.bytes_per_cast
        weight = self._constants.weights[value]
        scales = 1 if format.granularity == "tensor" else weight.channels * weight.blocks(format)
        if format.decoding:
            bits = format.bits * ((format.block_size or 0) + format.zero_points)
            return scales * (bits / 8 + 4) + _PRODUCT_BYTES * len(PLANES[format.bits])
        if not self._folds:
            return count / (2 if format.bits == 4 else 1) + 5 * scales + self.bytes_per_cast
        unpacking = _PLANE_BYTES * len(planes(format.bits))
        scale_bytes = scales * (4 if format.block_size else 2)
        return count * format.bits / 8 + scale_bytes + _SCALING_BYTES + unpacking


def bytes_without_constants(module: Module, graph: ConstraintGraph) -> int:
    skeleton, ops, _ = clone(module)
    empty = onnx.constant(skeleton, np.zeros(0, np.float32))
    for site in graph.sites:
        if site.is_constant:
            ops[site.op].attributes = empty.attributes
    shorten_names(skeleton)
    return len(onnx.serialize(skeleton))
