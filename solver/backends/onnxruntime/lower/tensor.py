"""A quantized tensor as ONNX holds it: integers, scales and zero points."""

from dataclasses import dataclass
from functools import cached_property

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from quantsat.ir.attributes import int_attribute
from quantsat.ir.core import Operation, Value
from quantsat.ir.formats.onnx.nodes import NodeBuilder
from quantsat.ir.tensors import Array, numpy_dtype
from quantsat.ir.types import QuantizedType
from quantsat.solver.backends.onnxruntime.lower import storage
from quantsat.solver.backends.onnxruntime.lower.packing import Packer, Plane


@dataclass
class QuantizedTensor:
    """Its nodes are made when first needed, right where it is defined."""

    type: QuantizedType
    source: Value | Array
    """Its integers: computed by a node, or constant."""
    definition: Operation
    builder: NodeBuilder
    packer: Packer | None
    """None unless the runtime computes constant expressions as it loads the model."""
    is_table: bool = False
    """Whether rows of it are looked up."""

    @property
    def folds(self) -> bool:
        return self.packer is not None

    @property
    def nodes(self) -> NodeBuilder:
        return self.builder.before(self.definition)

    @cached_property
    def integers(self) -> Value:
        if isinstance(self.source, Value):
            return self.source
        if self.packer and self._planes:
            return self.packer.unpack(self.nodes, self._planes, np.array(self.source.shape))
        if self.packer and (bits := self.type.storage.width) < 8:
            return self.packer.packed(self.nodes, self.source, bits)
        return self.nodes.own_constant(self.source.astype(self._dtype, copy=False))

    def rows(self, indices: Value, position: Operation) -> Value:
        """Some rows' integers. Only those are unpacked, so the table stays small in memory."""
        if not (self.packer and self._planes):
            integers = self.integers
            return self.builder.before(position).add("Gather", integers, indices)
        assert isinstance(self.source, np.ndarray)
        nodes, row_shape = self.builder.before(position), np.array(self.source.shape[1:])
        found = {plane: nodes.add("Gather", each, indices) for plane, each in self._planes.items()}
        shape = nodes.add("Concat", nodes.add("Shape", indices), row_shape, axis=int_attribute(0))
        return self.packer.unpack(nodes, found, shape)

    @cached_property
    def _planes(self) -> dict[Plane, Value]:
        """Of a packed table."""
        bits = self.type.storage.width
        if self.packer and self.is_table and bits < 8 and isinstance(self.source, np.ndarray):
            return self.packer.store(self.nodes, self.source, bits)
        return {}

    @cached_property
    def scales(self) -> Value:
        scales = storage.broadcast_scales(self.type, (self.type.axis or 0) + 1)
        return (
            storage.short_floats(self.nodes, scales) if self.folds else self.nodes.constant(scales)
        )

    @cached_property
    def zero_points(self) -> Value:
        points = np.array(self.type.zero_points, self._dtype)
        if self.type.axis is not None and self.folds and not points.any():
            return self.nodes.add("Expand", np.zeros((), self._dtype), np.array(points.shape))
        # ONNX Runtime may rewrite a weight's zero points in place, so they are never shared.
        store = self.nodes.constant if isinstance(self.source, Value) else self.nodes.own_constant
        return store(points.reshape(()) if self.type.axis is None else points)

    @cached_property
    def dequantized(self) -> Value:
        operands = [self.integers, self.scales]
        if self.type.storage.width < 32:
            operands.append(self.zero_points)
        axis = {} if self.type.axis is None else {"axis": int_attribute(self.type.axis)}
        return self.nodes.add("DequantizeLinear", *operands, **axis)

    @cached_property
    def expanded(self) -> Value:
        """As floats, for an op that computes in float."""
        if isinstance(self.source, Value) or not self.folds or any(self.type.zero_points):
            return self.dequantized
        integers = self.integers
        return storage.expanded(self.nodes, integers, self.source.shape, self.type)

    @property
    def _dtype(self) -> DTypeLike:
        if self.type.storage.width == 4 and not self.folds:
            return ml_dtypes.int4  # type: ignore[no-any-return]
        return numpy_dtype(self.type)
