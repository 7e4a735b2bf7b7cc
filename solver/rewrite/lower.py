"""From typed IR to plain ONNX, in the patterns that ONNX Runtime fuses into integer kernels."""

import math
from dataclasses import dataclass
from functools import cached_property

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from quantsat.ir.attributes import as_int, int_attribute
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats import onnx
from quantsat.ir.tensors import Array, numpy_dtype
from quantsat.ir.types import QuantizedType, element_type
from quantsat.solver.calibrate.layers import CONV, GATHER, GEMM, MATMUL
from quantsat.solver.encode.grid import Range
from quantsat.solver.rewrite import storage
from quantsat.solver.rewrite.casts import DCAST, QCAST, SCAST
from quantsat.solver.rewrite.nodes import NodeBuilder

_REQUANTIZED_AT_LOAD = (CONV, "onnx.ConvTranspose", GEMM, MATMUL)
_SEEN_THROUGH = {
    f"onnx.{name}" for name in ("MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
}


def lower(module: Module, *, folds_constants: bool) -> None:
    _Lowering(module, folds_constants).run()


def clamp_bounds(op: Operation, module: Module) -> Range | None:
    """The bounds of a Relu, or of a Clip whose bounds are constant."""
    if op.name != "onnx.Clip":
        return Range(0, math.inf) if op.name == "onnx.Relu" else None
    bounds = []
    for position, default in (1, -math.inf), (2, math.inf):
        operand = onnx.operand(op, position)
        bound = onnx.known_value(operand, module) if operand else np.array(default)
        if bound is None or bound.size != 1:
            return None
        bounds.append(float(bound.item()))
    return Range(*bounds)


@dataclass
class _Tensor:
    """A quantized tensor. Its nodes are made when first needed, right where it is defined."""

    type: QuantizedType
    source: Value | Array
    definition: Operation
    builder: NodeBuilder
    folds: bool

    @property
    def nodes(self) -> NodeBuilder:
        return self.builder.before(self.definition)

    @cached_property
    def integers(self) -> Value:
        if isinstance(self.source, Value):
            return self.source
        bits = self.type.storage.width
        if self.folds and storage.planes(bits):
            return storage.packed(self.nodes, self.source, bits)
        return self.nodes.own_constant(self.source.astype(self._dtype, copy=False))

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


class _Lowering:
    def __init__(self, module: Module, folds_constants: bool) -> None:
        self._module, self._folds = module, folds_constants
        self._nodes = NodeBuilder(module)
        self._tensors: dict[Value, _Tensor] = {}
        self._scaled_at_runtime: dict[Value, list[Value]] = {}
        self._replaced: list[Operation] = []
        self._dequantized: set[Value] = set()

    def run(self) -> None:
        ops = list(self._module.walk())
        for op in ops:
            if op.name in (QCAST, DCAST, SCAST):
                self._lower_cast(op)
            elif any(map(_quantized, (*op.operands, *op.results))):
                self._lower_kernel(op)
            elif op.name in _REQUANTIZED_AT_LOAD:
                self._keep_float(op)
        for op in reversed(self._replaced):
            op.erase()

    def _lower_cast(self, op: Operation) -> None:
        self._replaced.append(op)
        operand, type = op.operands[0], _quantized(op.result)
        if type is None:
            tensor = self._tensors[operand]
            replacement = tensor.expanded if op.name == DCAST else tensor.integers
            op.result.replace_uses(replacement)
            if op.name == DCAST and isinstance(tensor.source, Value):
                self._dequantized.add(replacement)
        elif op.name == QCAST:
            self._tensors[op.result] = self._quantize(operand, type, op)
        else:
            array = onnx.known_value(operand, self._module)
            source = operand if array is None else array.view(numpy_dtype(type))
            self._tensors[op.result] = _Tensor(type, source, op, self._nodes, self._folds)

    def _quantize(self, value: Value, type: QuantizedType, position: Operation) -> _Tensor:
        tensor = _Tensor(type, value, position, self._nodes, self._folds)
        scales, zero_points = tensor.scales, tensor.zero_points
        tensor.source = tensor.nodes.add("QuantizeLinear", value, scales, zero_points)
        return tensor

    def _lower_kernel(self, op: Operation) -> None:
        if op.name in (MATMUL, GEMM) and self._is_integer_product(op):
            self._replace(op, self._product(op))
        elif op.name == GATHER and not _quantized(op.result):
            self._replace(op, self._lookup(op))
        elif self._is_implied_clamp(op):
            self._tensors[op.result] = self._tensors[op.operands[0]]
            self._replaced.append(op)
        else:
            self._between_casts(op)

    def _is_integer_product(self, op: Operation) -> bool:
        """Whether to spell out the integer ops. In QDQ form, ONNX Runtime may merge a MatMul with
        the Add after it, and then run both in float."""
        input, weights = map(_quantized, op.operands[:2])
        if _quantized(op.result) or weights is None:
            return False
        is_plain = op.name == MATMUL and not any(weights.zero_points)
        return input is None or (self._folds and is_plain and input.storage.width == 8)

    def _replace(self, op: Operation, value: Value) -> None:
        assert value.producer is not None
        value.producer.location = op.location
        op.result.replace_uses(value)
        self._replaced.append(op)

    def _between_casts(self, op: Operation) -> None:
        """The QDQ form: the float op, with DequantizeLinear before it and QuantizeLinear after."""
        tensors = [self._tensors.get(value) for value in op.operands]
        operands = [
            t.dequantized if t else v for t, v in zip(tensors[:2], op.operands, strict=False)
        ]
        for tensor, value in zip(tensors[2:], op.operands[2:], strict=True):
            operands.append(self._further_operand(op, tensor) if tensor else value)
        results = self._nodes.before(op).add_with_results("", len(op.results), *operands)
        copy = results[0].producer
        assert copy is not None
        copy.name, copy.attributes, copy.location = op.name, op.attributes, op.location
        for old, new in zip(op.results, results, strict=True):
            if type := _quantized(old):
                self._tensors[old] = self._quantize(new, type, op)
            else:
                new.type = old.type
                old.replace_uses(new)
        self._replaced.append(op)

    def _further_operand(self, op: Operation, tensor: _Tensor) -> Value:
        """A bias's scales are computed at load, rather than stored for each channel."""
        if not self._folds or tensor.type.storage.width < 32 or tensor.type.axis is None:
            return tensor.dequantized
        input, weights = (self._tensors[value] for value in op.operands[:2])
        if tensor.type.scales[0] != input.type.scales[0] * weights.type.scales[0]:
            return tensor.dequantized
        integers, factors = tensor.integers, (input.scales, weights.scales)
        nodes = self._nodes.before(op)
        scales = nodes.add("Mul", *factors)
        return nodes.add("DequantizeLinear", integers, scales, axis=int_attribute(tensor.type.axis))

    def _is_implied_clamp(self, op: Operation) -> bool:
        """Whether a Relu or Clip changes nothing, as its type holds no value outside its bounds."""
        bounds, type = clamp_bounds(op, self._module), _quantized(op.results[0])
        if bounds is None or type is None or type != _quantized(op.operands[0]):
            return False
        low, high = (end - type.zero_points[0] for end in type.storage_range)
        return (
            bounds.low <= (low + 0.5) * type.scales[0]
            and (high - 0.5) * type.scales[0] <= bounds.high
        )

    def _product(self, op: Operation) -> Value:
        """A product with integer weights and a float result."""
        weights = self._tensors[op.operands[1]]
        is_transposed = bool(op.read("transB", as_int, 0))
        if weights.type.blocks:
            product = self._block_product(op, weights, is_transposed)
        else:
            product = self._channel_product(op, weights, is_transposed)
        bias = onnx.operand(op, 2)
        return self._nodes.before(op).add("Add", product, bias) if bias else product

    def _channel_product(self, op: Operation, weights: _Tensor, is_transposed: bool) -> Value:
        integers, scales, zero_points = weights.integers, weights.scales, weights.zero_points
        nodes, input = self._nodes.before(op), op.operands[0]
        if is_transposed:
            integers = nodes.add("Transpose", integers)
        if tensor := self._tensors.get(input):
            operands = tensor.integers, integers, tensor.scales, scales, tensor.zero_points
            return nodes.before(op).add(
                "com.microsoft.MatMulIntegerToFloat", *operands, zero_points
            )
        if input not in self._scaled_at_runtime:
            self._scaled_at_runtime[input] = nodes.add_with_results(
                "DynamicQuantizeLinear", 3, input
            )
        quantized, scale, zero_point = self._scaled_at_runtime[input]
        sums = nodes.add("MatMulInteger", quantized, integers, zero_point, zero_points)
        return nodes.add("Mul", nodes.cast(sums, np.float32), nodes.add("Mul", scale, scales))

    def _block_product(self, op: Operation, weights: _Tensor, is_transposed: bool) -> Value:
        assert isinstance(weights.source, np.ndarray)
        integers = weights.source
        scales = np.array(weights.type.scales, np.float32).reshape(weights.type.scale_shape)
        if not is_transposed:
            integers, scales = np.ascontiguousarray(integers.T), scales.T
        (channels, inputs), bits = integers.shape, weights.type.storage.width
        block_size = inputs // scales.shape[1]
        # Level 4 rounds the input to 8 bits block by block, and multiplies integers.
        sizes = {
            "K": inputs,
            "N": channels,
            "bits": bits,
            "block_size": block_size,
            "accuracy_level": 4,
        }
        nodes = self._nodes.before(op)
        return nodes.add(
            "com.microsoft.MatMulNBits",
            op.operands[0],
            storage.block_bytes(integers, bits, block_size),
            storage.short_floats(nodes, scales),
            **{name: int_attribute(size) for name, size in sizes.items()},
        )

    def _lookup(self, op: Operation) -> Value:
        """Only the rows that are looked up are scaled, so the table stays small in memory too."""
        table, indices = self._tensors[op.operands[0]], op.operands[1]
        assert isinstance(table.source, np.ndarray)
        integers, nodes = table.integers, self._nodes.before(op)
        scales = storage.short_floats(
            nodes, storage.broadcast_scales(table.type, table.source.ndim)
        )
        if table.type.axis is not None:
            scales = nodes.add("Gather", scales, indices)
        rows = nodes.cast(nodes.add("Gather", integers, indices), np.float32)
        return storage.as_expressed(nodes, nodes.add("Mul", rows, scales), table.type)

    def _keep_float(self, op: Operation) -> None:
        """ONNX Runtime would quantize this op's weights itself, coarsely, if a DequantizeLinear
        fed it. A Sum of one operand is a copy that it does not look through."""
        source = op.operands[0].producer
        while source and source.name in _SEEN_THROUGH:
            source = source.operands[0].producer
        if source and source.results[0] in self._dequantized:
            op.set_operand(0, self._nodes.before(op).add("Sum", op.operands[0]))


def _quantized(value: Value) -> QuantizedType | None:
    element = element_type(value.type)
    return element if isinstance(element, QuantizedType) else None
