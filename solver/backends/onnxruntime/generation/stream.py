"""Finding a transformer's residual stream, and all that writes to it or reads from it.

A normalization treats every direction of the stream alike, up to its gain. So if nothing else looks
at single channels, the stream can be turned by any rotation.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from quantsat.ir.attributes import as_int
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats.onnx import known_value, operand
from quantsat.ir.interfaces import (
    Linear,
    Shape,
    Trait,
    as_linear,
    constant_shape,
    has_trait,
    is_lookup,
)

_NORMS = ("onnx.LayerNormalization", "onnx.RMSNormalization", "onnx.SimplifiedLayerNormalization")
_SUM_AND_NORM = "onnx.com.microsoft.SkipSimplifiedLayerNormalization"
_SUM = 3  # Its result that has the sum.


class Norm(NamedTuple):
    gain: Value
    shift: Value | None


@dataclass
class Stream:
    added: dict[Value, None] = field(default_factory=dict)
    """The constants with rows that go into it: tables and biases."""
    writers: list[Linear] = field(default_factory=list)
    readers: dict[Linear, Norm] = field(default_factory=dict)


class _LooksAtChannelsError(Exception):
    pass


def find_stream(module: Module, start: Value, shapes: Mapping[Value, Shape]) -> Stream | None:
    """The one that `start` is part of, or None if it cannot be turned."""
    try:
        return _Finder(module, shapes, shapes[start][-1]).find(start)
    except _LooksAtChannelsError:
        return None


def _require(condition: object) -> None:
    if not condition:
        raise _LooksAtChannelsError


class _Finder:
    def __init__(self, module: Module, shapes: Mapping[Value, Shape], width: int) -> None:
        self._module, self._shapes, self._width = module, shapes, width
        self._stream = Stream()

    def find(self, start: Value) -> Stream:
        pending, seen = [start], set()
        while pending:
            if (value := pending.pop()) in seen:
                continue
            seen.add(value)
            _require(self._last(value) == self._width)
            pending += self._made_of(value)
            for user in value.users:
                pending += self._passed_on(user, value)
        stream = self._stream
        layers = {layer.op for layer in (*stream.writers, *stream.readers)}
        _require(not any(each.op.operands[1].is_shared for each in stream.writers))
        for layer in stream.readers:
            weight = layer.op.operands[1]
            _require(not weight.is_shared or (weight in stream.added and layer.axis == 0))
        for value in stream.added:
            _require(all(u in layers or seen.issuperset(u.results[:1]) for u in value.users))
        return stream

    def _made_of(self, value: Value) -> list[Value]:
        """The other parts of the stream that a part follows from."""
        op = value.producer
        if op is None or constant_shape(value):
            _require(op)
            self._stream.added[value] = None
            return []
        if is_lookup(op):
            _require(len(constant_shape(op.operands[0]) or ()) == 2)
            self._stream.added[op.operands[0]] = None
            return []
        if layer := as_linear(op):
            _require(layer.window is None)
            self._stream.writers.append(layer)
            if bias := operand(op, 2):
                _require(layer.bias is bias)
                self._stream.added[bias] = None
            return []
        if op.name == "onnx.Add" or (op.name == _SUM_AND_NORM and value is not op.results[0]):
            return op.operands[:2]
        source = self._carried(op)
        _require(source)
        return [source] if source else []

    def _passed_on(self, op: Operation, value: Value) -> list[Value]:
        """The other parts of the stream that a user of one part touches."""
        if has_trait(op, Trait.READS_SHAPE) or self._sums_squares(op):
            return []
        if op.name == "onnx.Add" or self._carried(op) is value:
            return [op.result]
        if op.name == _SUM_AND_NORM:
            _require(not operand(op, 3))
            self._read(op.results[0], Norm(op.operands[2], None))
            return [*op.operands[:2], *(each for each in op.results[_SUM:] if each.users)]
        if op.name in _NORMS:
            _require(op.read("axis", as_int, -1) in (-1, len(self._shapes[value]) - 1))
            _require(op.operands[0] is value and not any(each.users for each in op.results[1:]))
            self._read(op.results[0], Norm(op.operands[1], operand(op, 2)))
            return []
        _require(op.name == "onnx.Mul")
        self._read(op.result, Norm(op.operands[op.operands[0] is value], None))
        return []

    def _read(self, value: Value, norm: Norm) -> None:
        """Only layers may take what has a gain on it."""
        for each in filter(None, norm):
            _require(constant_shape(each) == (self._width,) and not each.is_shared)
        for op in value.users:
            if layer := as_linear(op):
                _require(layer.input is value and not layer.window and value not in op.operands[1:])
                if all(op is not other.op for other in self._stream.readers):
                    self._stream.readers[layer] = norm
            elif not has_trait(op, Trait.READS_SHAPE):
                _require(self._carried(op) is value and self._last(op.result) == self._width)
                self._read(op.result, norm)

    def _carried(self, op: Operation) -> Value | None:
        """The operand that an op passes on, with each row at most scaled."""
        if has_trait(op, Trait.VIEW) or op.name == "onnx.Cast":
            return op.operands[0]
        if op.name in ("onnx.Mul", "onnx.Div") and self._last(op.operands[1]) == 1:
            return op.operands[0]
        return op.operands[1] if op.name == "onnx.Mul" and self._last(op.operands[0]) == 1 else None

    def _sums_squares(self, op: Operation) -> bool:
        exponent = known_value(op.operands[1], self._module) if op.name == "onnx.Pow" else None
        return (
            exponent is not None
            and bool((exponent == 2).all())
            and all(
                u.name == "onnx.ReduceMean" and self._last(u.result) == 1 for u in op.result.users
            )
        )

    def _last(self, value: Value) -> int | None:
        shape = self._shapes.get(value, constant_shape(value))
        return None if shape is None else (1, *shape)[-1]
