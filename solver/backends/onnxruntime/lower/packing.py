"""Weights of fewer than 8 bits, and the ONNX ops that unpack them to int8.

An integer is cut into *planes* of 4, 2 and 1 bits, each of which fills bytes evenly. A table gives
the integers that a byte stands for, so nothing rests on how a runtime shifts, wraps or saturates.
ONNX Runtime keeps every tensor that it computes on the way, so there are as few as can be.
"""

from typing import NamedTuple

import ml_dtypes
import numpy as np

from quantsat.ir.core import Module, Value
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx.model import terminator
from quantsat.ir.formats.onnx.nodes import NodeBuilder, Operand
from quantsat.ir.tensors import Array


class Plane(NamedTuple):
    width: int
    position: int
    is_signed: bool
    """Whether it holds the highest bits, which are stored with an offset."""

    @property
    def fields(self) -> tuple[int, ...]:
        """The shape of what one byte holds. Eight integers are 2 x 2 x 2, whatever the plane."""
        return {4: (2,), 2: (2, 2), 1: (2, 2, 2)}[self.width]


def planes(bits: int) -> list[Plane]:
    widths = [width for width in (1, 2, 4) if bits & width] if bits < 8 else []
    return [Plane(width, bits & (width - 1), width == widths[-1]) for width in widths]


def unpacking_bytes(bits: int, *, as_int4: bool) -> float:
    """For each weight, the bytes of the tensors that come before its int8."""
    if as_int4:
        return 0
    indices, count = 4 * bits / 8, len(planes(bits))
    return indices + count + (count - 1)


class Packer:
    def __init__(self, module: Module, *, casts_int4: bool) -> None:
        self._module, self._casts_int4 = module, casts_int4
        self._tables: dict[Plane, Value] = {}

    def packed(self, nodes: NodeBuilder, integers: Array, bits: int) -> Value:
        """The int8 tensor, unpacked as the model loads."""
        if bits == 4 and self._casts_int4:
            return nodes.cast(nodes.own_constant(integers.astype(ml_dtypes.int4)), np.int8)
        stored = self.store(nodes, integers.reshape(1, -1), bits)
        return self.unpack(nodes, stored, np.array(integers.shape))

    def store(self, nodes: NodeBuilder, integers: Array, bits: int) -> dict[Plane, Value]:
        """The bytes of each plane. Their first axis is the integers', so rows can be looked up."""
        unsigned = (integers + np.int8(1 << (bits - 1))).view(np.uint8)
        stored = {}
        for plane in planes(bits):
            shifts = np.arange(0, 8, plane.width, dtype=np.uint8)
            fields = (unsigned >> plane.position) & ((1 << plane.width) - 1)
            joined = np.bitwise_or.reduce(fields.reshape(-1, len(shifts)) << shifts, axis=1)
            shape = len(integers), -1, *(2,) * (3 - len(plane.fields))
            stored[plane] = nodes.own_constant(joined.reshape(shape))
        return stored

    def unpack(self, nodes: NodeBuilder, stored: dict[Plane, Value], shape: Operand) -> Value:
        total = None
        for plane, bytes in stored.items():
            part = nodes.add("Gather", self._table(plane), nodes.cast(bytes, np.int32))
            total = nodes.add("BitwiseOr", total, part) if total else part
        assert total is not None
        return nodes.add("Reshape", total, shape)

    def _table(self, plane: Plane) -> Value:
        """What each byte adds to its integers. Computing that takes fewer bytes than storing it."""
        if plane not in self._tables:
            block, base = onnx.main_block(self._module), 1 << plane.width
            nodes = NodeBuilder(self._module).before(block.first or terminator(block))

            def add(op_type: str, first: Value, numbers: object) -> Value:
                return nodes.add(op_type, first, np.array(numbers, np.int32))

            bytes = nodes.add("Range", *(np.array(each, np.int32) for each in (0, 256, 1)))
            bytes = nodes.add("Reshape", bytes, np.array([-1, *(1 for _ in plane.fields)]))
            powers = base ** np.arange(8 // plane.width).reshape(plane.fields)
            fields = add("Mod", add("Div", bytes, powers), base)
            fields = add("Sub", fields, base // 2) if plane.is_signed else fields
            fields = add("Mul", fields, 1 << plane.position) if plane.position else fields
            self._tables[plane] = nodes.cast(fields, np.int8)
        return self._tables[plane]
