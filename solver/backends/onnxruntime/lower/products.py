"""Matrix products with integer weights and float results, as ONNX Runtime runs them."""

from collections.abc import Mapping

import numpy as np

from quantsat.ir.attributes import as_int, int_attribute
from quantsat.ir.core import Operation, Value
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.nodes import NodeBuilder
from quantsat.ir.types import F32
from quantsat.solver.backends.onnxruntime.lower import storage
from quantsat.solver.backends.onnxruntime.lower.tensor import QuantizedTensor


class Products:
    def __init__(self, nodes: NodeBuilder, tensors: Mapping[Value, QuantizedTensor]) -> None:
        self._nodes, self._tensors = nodes, tensors
        self._scaled_at_runtime: dict[Value, list[Value]] = {}

    def lower(self, op: Operation) -> Value:
        weights = self._tensors[op.operands[1]]
        is_transposed = bool(op.read("transB", as_int, 0))
        if weights.type.blocks:
            product = self._by_block(op, weights, is_transposed)
        else:
            product = self._by_channel(op, weights, is_transposed)
        bias = onnx.operand(op, 2)
        return self._nodes.before(op).add("Add", product, bias) if bias else product

    def _by_channel(self, op: Operation, weights: QuantizedTensor, is_transposed: bool) -> Value:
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

    def _by_block(self, op: Operation, weights: QuantizedTensor, is_transposed: bool) -> Value:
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
        input, is_wide = op.operands[0], weights.type.expressed == F32
        product = nodes.add(
            "com.microsoft.MatMulNBits",
            input if is_wide else nodes.cast(input, np.float32),
            storage.block_bytes(integers, bits, block_size),
            # With its optimizer off, ONNX Runtime silently ignores scales that are computed.
            nodes.own_constant(np.ascontiguousarray(scales).ravel()),
            **{name: int_attribute(size) for name, size in sizes.items()},
        )
        return storage.as_expressed(nodes, product, weights.type)
