"""Each constant in the forms that its users take: integers, or floats that loading expands."""

from collections.abc import Mapping

import numpy as np

from quantsat.ir.attributes import UNIT
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.interfaces import Trait, has_trait
from quantsat.ir.interfaces.tfl import TRANSPOSE_CONV
from quantsat.ir.tensors import Array, known_value, numpy_dtype
from quantsat.ir.types import F32, QuantizedType
from quantsat.solver.backends.litert.ops import Ops
from quantsat.solver.encode.model import Encoding
from quantsat.solver.encode.types import Types, assign_types
from quantsat.solver.encode.weights import weight_type
from quantsat.solver.graph.model import Anchor
from quantsat.solver.read.values import is_constant
from quantsat.solver.read.weights import fits_float16

HALVING_BYTES = 140
"""What a second tensor and the op that expands a constant to it add to the file."""
_WIDENED = "quantsat.widened"
_LEAST_FLOAT16 = float(np.finfo(np.float16).smallest_subnormal)


def mark_as_widened(constant: Value) -> Value:
    assert constant.producer is not None
    constant.producer.attributes[_WIDENED] = UNIT
    return constant


def stays_float16(value: Value, module: Module) -> bool:
    """Whether a constant that keeps its format is float16: it came so, and gains from it."""
    if value.producer is None or _WIDENED not in value.producer.attributes:
        return False
    array = known_value(value, module)
    return array is not None and 2 * array.size > HALVING_BYTES and fits_float16(array)


def layers_biased_by(value: Value) -> list[Operation]:
    """XNNPACK takes a layer's bias as float16 only if its weights are that too."""
    return [
        user
        for user, position in value.uses()
        if (position == 2 and has_trait(user, Trait.BIASED))
        or (position == 3 and user.name == TRANSPOSE_CONV)
    ]


class StoredConstants:
    """Anchors and values are the original module's. New ops go into its copy."""

    def __init__(self, original: Module, encoding: Encoding) -> None:
        self._original, self._encoding = original, encoding
        self._integers: dict[Anchor, Array] = {}
        given: Types = {}
        for stored, encoded in encoding.weights:
            # The scales of blocks are written as float16, and none may become zero.
            least = _LEAST_FLOAT16 if stored.format.block_size else 0
            type = weight_type(stored.weight, stored.format, np.maximum(encoded.scales, least))
            given |= dict.fromkeys(stored.anchors, type)
            self._integers |= dict.fromkeys(stored.anchors, encoded.integers)
        self.types: Mapping[Anchor, QuantizedType] = assign_types(
            encoding.graph, encoding.picks, given
        )

    def integers(self, anchor: Anchor, ops: Ops) -> Value:
        type = self.types[anchor]
        if (integers := self._integers.get(anchor)) is None:
            steps = np.rint(self._array(anchor.value) / np.array(type.scales).squeeze())
            integers = np.asarray(np.clip(steps + type.zero_points[0], *type.storage_range))
        return ops.constant(integers.astype(numpy_dtype(type), copy=False), type)

    def floats(self, source: Anchor, ops: Ops) -> Value:
        if source in self.types:
            return ops.converted("dequantize", self.integers(source, ops), F32)
        array = self._array(source.value)
        if self._is_halved(source):
            return ops.converted("dequantize", ops.constant(array.astype(np.float16)), F32)
        return ops.constant(array)

    def _is_halved(self, source: Anchor) -> bool:
        graph, value = self._encoding.graph, source.value
        for layer in layers_biased_by(value):
            weights = graph.sources.get(layer.operands[1])
            if not (weights and is_constant(weights.value) and self._is_halved(weights)):
                return False
        if format := graph.target.formats.get(source.picked_format(self._encoding.picks)):
            return format.encoding == "float"
        return stays_float16(value, self._original)

    def _array(self, value: Value) -> Array:
        array = self._encoding.biases.get(value, known_value(value, self._original))
        assert array is not None
        return array
