"""Weights in blocks, as MatMulNBits multiplies by them and as their rows are looked up.

They have millions of scales, so they are written straight from their arrays, with no type between.
ONNX Runtime has kernels for 2, 4 and 8 bits. Six bits are a product with their high four and one
with their low two, which share their scales.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from quantsat.ir.attributes import int_attribute
from quantsat.ir.core import Operation, Value
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.nodes import NodeBuilder
from quantsat.ir.interfaces import is_lookup
from quantsat.ir.tensors import Array
from quantsat.solver.backends.onnxruntime.lower.storage import short_floats
from quantsat.solver.calibrate.smoothing import reciprocals
from quantsat.solver.encode.scales import in_whole_blocks
from quantsat.solver.encode.weights import EncodedWeight
from quantsat.solver.read.weights import Weight
from quantsat.solver.targets import Format

PLANES = {2: (2,), 4: (4,), 6: (4, 2), 8: (8,)}
"""For each width, those of the products that it is made of, from the highest bits down."""

_IN_INTEGERS = 4  # The level of accuracy that rounds the input to 8 bits, block by block.


class _Plane(NamedTuple):
    bits: int
    integers: Value
    """[channels, blocks, bytes]"""
    zero_points: Value | None


def lower_blocks(
    nodes: NodeBuilder,
    constant: Operation,
    users: Iterable[Operation],
    weight: Weight,
    format: Format,
    encoded: EncodedWeight,
) -> None:
    blocks = _Blocks(nodes.before(constant), weight, format, encoded)
    for op in users:
        nodes.before(op)
        result = blocks.rows(op.operands[1]) if is_lookup(op) else blocks.product(op)
        assert result.producer is not None
        result.producer.location, result.type = op.location, op.result.type
        op.result.replace_uses(result)
        op.erase()


class _Blocks:
    def __init__(
        self, nodes: NodeBuilder, weight: Weight, format: Format, encoded: EncodedWeight
    ) -> None:
        assert format.block_size is not None
        self._nodes, self._dtype, self._divisors = nodes, weight.array.dtype, encoded.divisors
        (integers,), (scales,) = weight.to_matrix(encoded.integers), encoded.scales
        self._channels, self._inputs = integers.shape
        self._count, self._size = scales.shape[1], format.block_size
        # With its optimizer off, ONNX Runtime silently ignores scales that are computed.
        self._scales = nodes.own_constant(scales.astype(np.float32))
        offset, below = np.uint8(1 << (format.bits - 1)), format.bits
        unsigned = in_whole_blocks(integers, format).view(np.uint8) + offset
        self._planes = []
        for bits in PLANES[format.bits]:
            below -= bits
            stored = _packed(unsigned >> below, bits).reshape(self._channels, self._count, -1)
            zero_points = None
            if encoded.zero_points is not None:
                points = encoded.zero_points[0].view(np.uint8) + offset
                zero_points = nodes.own_constant(_packed(points >> below, bits))
            self._planes.append(_Plane(bits, nodes.own_constant(stored), zero_points))

    def product(self, op: Operation) -> Value:
        nodes, input = self._nodes, op.operands[0]
        input = input if self._dtype == np.float32 else nodes.cast(input, np.float32)
        if self._divisors is not None:
            input = nodes.add("Mul", input, short_floats(nodes, reciprocals(self._divisors)))
        sizes = {"K": self._inputs, "N": self._channels, "block_size": self._size}
        products = []
        for bits, integers, zero_points in self._planes:
            numbers = sizes | {"bits": bits, "accuracy_level": _IN_INTEGERS}
            operands = filter(None, [input, integers, self._scales, zero_points])
            attributes = {name: int_attribute(number) for name, number in numbers.items()}
            products.append(nodes.add("com.microsoft.MatMulNBits", *operands, **attributes))
        result = self._as_expressed(self._joined(products))
        bias = onnx.operand(op, 2)
        return nodes.add("Add", result, bias) if bias else result

    def rows(self, indices: Value) -> Value:
        """From the very bytes that the output layer reads, so a tied table is stored once."""
        nodes, count, size = self._nodes, self._count, self._size
        flat = nodes.add("Reshape", indices, np.array([-1]))

        def fields(stored: Value, bits: int, *shape: int) -> Value:
            table = (np.arange(256)[:, None] >> np.arange(0, 8, bits)) % (1 << bits)
            found = nodes.cast(nodes.add("Gather", stored, flat), np.int32)
            unpacked = nodes.add("Gather", table.astype(np.float32), found)
            return nodes.add("Reshape", unpacked, np.array([0, *shape]))

        def first(value: Value, length: int) -> Value:
            return nodes.add("Slice", value, np.array([0]), np.array([length]), np.array([1]))

        parts = []
        for bits, integers, zero_points in self._planes:
            middle = np.array(1 << (bits - 1), np.float32)
            points = first(fields(zero_points, bits, -1, 1), count) if zero_points else middle
            parts.append(nodes.add("Sub", fields(integers, bits, count, size), points))
        scales = nodes.add("Reshape", nodes.add("Gather", self._scales, flat), np.array([0, -1, 1]))
        values = nodes.add("Mul", self._joined(parts), scales)
        values = first(nodes.add("Reshape", values, np.array([0, -1])), self._inputs)
        width = np.array([self._inputs])
        shape = nodes.add("Concat", nodes.add("Shape", indices), width, axis=int_attribute(0))
        return self._as_expressed(nodes.add("Reshape", values, shape))

    def _joined(self, parts: list[Value]) -> Value:
        total = parts[0]
        for part, plane in zip(parts[1:], self._planes[1:], strict=True):
            shifted = self._nodes.add("Mul", total, np.array(1 << plane.bits, np.float32))
            total = self._nodes.add("Add", shifted, part)
        return total

    def _as_expressed(self, value: Value) -> Value:
        return value if self._dtype == np.float32 else self._nodes.cast(value, self._dtype)


def _packed(numbers: Array, bits: int) -> Array:
    """The low bits of each row's numbers in whole bytes, the first number lowest."""
    per_byte = 8 // bits
    fields = np.pad(
        numbers & np.uint8((1 << bits) - 1), [(0, 0), (0, -numbers.shape[1] % per_byte)]
    )
    packed = fields[:, ::per_byte].copy()
    for position in range(1, per_byte):
        packed |= fields[:, position::per_byte] << np.uint8(position * bits)
    return packed
