"""From typed IR to plain ONNX, in the patterns that ONNX Runtime fuses into integer kernels."""

from collections.abc import Container, Iterator

import numpy as np

from quantsat.ir.attributes import int_attribute
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.nodes import NodeBuilder
from quantsat.ir.formats.onnx.types import UNKNOWN
from quantsat.ir.interfaces import clamp_bounds, is_lookup
from quantsat.ir.interfaces.onnx import CONV, GATHER, GEMM, MATMUL
from quantsat.ir.tensors import numpy_dtype
from quantsat.ir.types import QuantizedType, element_type
from quantsat.solver.backends.onnxruntime.lower import storage
from quantsat.solver.backends.onnxruntime.lower.packing import Packer
from quantsat.solver.backends.onnxruntime.lower.products import Products
from quantsat.solver.backends.onnxruntime.lower.tensor import QuantizedTensor
from quantsat.solver.rewrite.casts import DCAST, QCAST, SCAST

# As it loads a model, ONNX Runtime quantizes the float weights of these ops, coarsely, if their
# input comes from a DequantizeLinear, even by way of the ops that it sees through.
_REQUANTIZED_AT_LOAD = (CONV, "onnx.ConvTranspose", GEMM, MATMUL)
_SEEN_THROUGH = {
    f"onnx.{name}" for name in ("MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
}


def lower(module: Module, scaled_at_runtime: Container[Operation], packer: Packer | None) -> None:
    """Types do not show which ops scale their float input at run time, so those are named."""
    _Lowering(module, scaled_at_runtime, packer).run()


class _Lowering:
    def __init__(
        self, module: Module, scaled_at_runtime: Container[Operation], packer: Packer | None
    ) -> None:
        self._module, self._scaled_at_runtime = module, scaled_at_runtime
        self._packer, self._folds = packer, packer is not None
        self._nodes = NodeBuilder(module)
        self._tensors: dict[Value, QuantizedTensor] = {}
        self._products = Products(self._nodes, self._tensors)
        self._replaced: list[Operation] = []
        self._dequantized: dict[Value, QuantizedType] = {}

    def run(self) -> None:
        ops = list(self._module.walk())
        for op in ops:
            if op.name in (QCAST, DCAST, SCAST):
                self._lower_cast(op)
            elif any(map(_quantized, (*op.operands, *op.results))):
                self._lower_kernel(op)
            elif op.name in _REQUANTIZED_AT_LOAD:
                self._keep_float(op)
            elif op.name in _SEEN_THROUGH and self._is_signed(op.operands[0]):
                # ONNX Runtime would round the result again, and on x86 to a type that cannot load.
                self._keep_float(op)
        for op in reversed(self._replaced):
            op.erase()

    def _lower_cast(self, op: Operation) -> None:
        self._replaced.append(op)
        operand, type = op.operands[0], _quantized(op.result)
        if type is None:
            tensor = self._tensors[operand]
            replacement = tensor.expanded if op.name == DCAST else tensor.integers
            if op.name == DCAST:
                replacement.type = op.result.type
            op.result.replace_uses(replacement)
            if op.name == DCAST and isinstance(tensor.source, Value):
                self._dequantized[replacement] = tensor.type
        elif op.name == QCAST:
            self._tensors[op.result] = self._quantize(self._after_pooling(op), type, op)
        else:
            array = onnx.known_value(operand, self._module)
            source = operand if array is None else array.view(numpy_dtype(type))
            is_table = any(map(is_lookup, op.result.users))
            tensor = QuantizedTensor(type, source, op, self._nodes, self._packer, is_table)
            self._tensors[op.result] = tensor

    def _quantize(self, value: Value, type: QuantizedType, position: Operation) -> QuantizedTensor:
        tensor = QuantizedTensor(type, value, position, self._nodes, self._packer)
        scales, zero_points = tensor.scales, tensor.zero_points
        tensor.source = tensor.nodes.add("QuantizeLinear", value, scales, zero_points)
        return tensor

    def _lower_kernel(self, op: Operation) -> None:
        if op.name in (MATMUL, GEMM) and self._is_integer_product(op):
            self._replace(op, self._products.lower(op))
        elif op.name == GATHER and not _quantized(op.result):
            self._replace(op, self._lookup(op))
        elif self._is_implied_clamp(op):
            self._tensors[op.result] = self._tensors[op.operands[0]]
            self._replaced.append(op)
        else:
            if op.name in _REQUANTIZED_AT_LOAD and not _quantized(op.operands[0]):
                self._keep_float(op)
            self._between_casts(op)

    def _is_integer_product(self, op: Operation) -> bool:
        """Whether to spell out the integer ops. In QDQ form, ONNX Runtime may merge a MatMul with
        the Add after it, and then run both in float."""
        input, weights = map(_quantized, op.operands[:2])
        if _quantized(op.result) or weights is None:
            return False
        if input is None:
            return op in self._scaled_at_runtime
        is_plain = op.name == MATMUL and not any(weights.zero_points)
        return self._folds and is_plain and input.storage.width == 8

    def _replace(self, op: Operation, value: Value) -> None:
        assert value.producer is not None
        value.producer.location, value.type = op.location, op.result.type
        op.result.replace_uses(value)
        self._replaced.append(op)

    def _between_casts(self, op: Operation) -> None:
        """The QDQ form: the float op, with DequantizeLinear before it and QuantizeLinear after."""
        operands = [self._dequantized_operand(op, index) for index in range(len(op.operands))]
        results = [Value(UNKNOWN) for _ in op.results]
        op.insert_before(Operation(op.name, operands, results, op.attributes, location=op.location))
        for old, new in zip(op.results, results, strict=True):
            if type := _quantized(old):
                self._tensors[old] = self._quantize(new, type, op)
            else:
                new.type = old.type
                old.replace_uses(new)
        self._replaced.append(op)

    def _dequantized_operand(self, op: Operation, index: int) -> Value:
        if (tensor := self._tensors.get(op.operands[index])) is None:
            return op.operands[index]
        is_bias = index == 2 and tensor.type.storage.width == 32 and tensor.type.axis is not None
        return self._dequantized_bias(op, tensor) if is_bias and self._folds else tensor.dequantized

    def _dequantized_bias(self, op: Operation, tensor: QuantizedTensor) -> Value:
        """Its scales are computed at load, rather than stored for each channel."""
        assert tensor.type.axis is not None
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
            bounds[0] <= (low + 0.5) * type.scales[0] and (high - 0.5) * type.scales[0] <= bounds[1]
        )

    def _lookup(self, op: Operation) -> Value:
        """Only the rows that are looked up are scaled, so the table stays small in memory too."""
        table, indices = self._tensors[op.operands[0]], op.operands[1]
        assert isinstance(table.source, np.ndarray)
        integers, nodes = table.rows(indices, op), self._nodes.before(op)
        scales = storage.short_floats(
            nodes, storage.broadcast_scales(table.type, table.source.ndim)
        )
        if table.type.axis is not None:
            scales = nodes.add("Gather", scales, indices)
        rows = nodes.cast(integers, np.float32)
        return storage.as_expressed(nodes, nodes.add("Mul", rows, scales), table.type)

    def _is_signed(self, value: Value) -> bool:
        type = self._dequantized.get(value)
        return self._folds and type is not None and type.signed

    def _keep_float(self, op: Operation) -> None:
        """Hide any DequantizeLinear behind a Sum of one operand, which is not seen through."""
        if any(source.results[0] in self._dequantized for source in _sources(op.operands[0])):
            op.set_operand(0, self._nodes.before(op).add("Sum", op.operands[0]))

    def _after_pooling(self, cast: Operation) -> Value:
        """The value to quantize, behind a Sum if a float MaxPool yields it.

        ONNX Runtime would move the QuantizeLinear above the pool, and pooling integers in a float
        tensor's layout takes it over a hundred times as long.
        """
        value = cast.operands[0]
        is_pooled = self._folds and any(op.name == "onnx.MaxPool" for op in _sources(value))
        return self._nodes.before(cast).add("Sum", value) if is_pooled else value


def _sources(value: Value) -> Iterator[Operation]:
    """The value's producer, and those before it for as long as ONNX Runtime sees through them."""
    while op := value.producer:
        yield op
        if op.name not in _SEEN_THROUGH:
            return
        value = op.operands[0]


def _quantized(value: Value) -> QuantizedType | None:
    element = element_type(value.type)
    return element if isinstance(element, QuantizedType) else None
