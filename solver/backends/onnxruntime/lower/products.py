"""Matrix products with integer weights and float results, as ONNX Runtime runs them."""

from collections.abc import Mapping

import numpy as np

from quantsat.ir.attributes import as_int
from quantsat.ir.core import Operation, Value
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.nodes import NodeBuilder
from quantsat.solver.backends.onnxruntime.lower.tensor import QuantizedTensor


class Products:
    def __init__(self, nodes: NodeBuilder, tensors: Mapping[Value, QuantizedTensor]) -> None:
        self._nodes, self._tensors = nodes, tensors
        self._scaled_at_runtime: dict[Value, list[Value]] = {}

    def lower(self, op: Operation) -> Value:
        weights = self._tensors[op.operands[1]]
        product = self._by_channel(op, weights, bool(op.read("transB", as_int, 0)))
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
