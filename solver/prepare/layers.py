"""The linear layers of an ONNX model, each seen as rows of inputs times a matrix of weights."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from quantsat.ir.attributes import as_float, as_int, as_ints, as_string
from quantsat.ir.core import CONSTANTS, Module, Operation, Value
from quantsat.ir.formats import onnx
from quantsat.ir.tensors import Array
from quantsat.ir.types import ShapedType
from quantsat.solver.ranges import Range

CONV, GEMM, MATMUL, GATHER = "onnx.Conv", "onnx.Gemm", "onnx.MatMul", "onnx.Gather"
_WINDOW_ATTRIBUTES = ("auto_pad", "dilations", "group", "pads", "strides")


@dataclass(frozen=True, eq=False)
class Layer:
    op: Operation
    weight_shape: tuple[int, ...]
    axis: int
    """The weight's axis of output channels."""
    groups: int
    bias: Value | None
    """A constant, used nowhere else, that is added to each output channel."""

    @property
    def input(self) -> Value:
        return self.op.operands[0]

    @property
    def field(self) -> int:
        """How many inputs each output sums over."""
        return math.prod(self.weight_shape) // self.weight_shape[self.axis]

    @property
    def rows_key(self) -> str:
        """The same for layers that see the same rows, as an attention's three projections do."""
        window = (
            (self.weight_shape[1:], *map(self.op.attribute, _WINDOW_ATTRIBUTES))
            if self.op.name == CONV
            else ()
        )
        return repr((self.input.id, window))

    def rows(self, input: Array, count: int, random: np.random.Generator) -> Array:
        """Up to `count` of the input vectors that the weights multiply: [groups, rows, field]."""
        windows = self._windows(input) if self.op.name == CONV else input.reshape(-1, self.field)
        positions = windows.shape[: input.ndim - 1 if self.op.name == CONV else 1]
        total = math.prod(positions)
        chosen = np.sort(random.choice(total, min(count, total), replace=False))
        rows = windows[np.unravel_index(chosen, positions)].astype(np.float32, copy=False)
        return rows.reshape(len(chosen), self.groups, self.field).swapaxes(0, 1)

    def _windows(self, input: Array) -> Array:
        """A view of every window of a convolution: [batch, position..., channel, offset...]."""
        kernel = self.weight_shape[2:]
        ones = [1] * len(kernel)
        strides, dilations = (
            self.op.read(name, as_ints, ones) for name in ("strides", "dilations")
        )
        spans = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]
        pads = self._pads(input.shape[2:], spans, strides)
        if np.any(pads):
            input = np.pad(input, [(0, 0), (0, 0), *pads])
        windows = sliding_window_view(input, spans, range(2, input.ndim))  # type: ignore[call-overload]
        steps = (slice(None, None, step) for step in (1, 1, *strides, *dilations))
        return np.moveaxis(np.asarray(windows[tuple(steps)]), 1, input.ndim - 1)

    def _pads(
        self, sizes: tuple[int, ...], spans: list[int], strides: list[int]
    ) -> list[tuple[int, int]]:
        mode = self.op.read("auto_pad", as_string, "NOTSET")
        if not mode.startswith("SAME"):
            pads = self.op.read("pads", as_ints, [0] * 2 * len(sizes))
            return list(zip(pads[: len(sizes)], pads[len(sizes) :], strict=True))
        totals = (
            max((-(-size // stride) - 1) * stride + span - size, 0)
            for size, span, stride in zip(sizes, spans, strides, strict=True)
        )
        halves = ((total // 2, total - total // 2) for total in totals)
        return [(less, more) if mode == "SAME_UPPER" else (more, less) for less, more in halves]


def layer_of(op: Operation) -> Layer | None:
    """The op as a layer, if it is one and its weights are a constant."""
    if op.name not in (CONV, GEMM, MATMUL) or (shape := constant_shape(op.operands[1])) is None:
        return None
    if op.name == CONV:
        axis, groups = 0, op.read("group", as_int, 1)
    elif len(shape) == 2 and not op.read("transA", as_int, 0):
        axis, groups = 1 - op.read("transB", as_int, 0), 1
    else:
        return None
    return Layer(op, shape, axis, groups, _own_bias(op, shape[axis])) if all(shape) else None


def constant_shape(value: Value | None) -> tuple[int, ...] | None:
    if value and value.producer and value.producer.name in CONSTANTS:
        return value.type.static_shape if isinstance(value.type, ShapedType) else None
    return None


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


def _own_bias(op: Operation, channels: int) -> Value | None:
    bias = onnx.operand(op, 2)
    if op.name == MATMUL and len(uses := op.result.uses()) == 1 and uses[0][0].name == "onnx.Add":
        add, position = uses[0]
        bias = add.operands[1 - position]
    is_plain = op.read("alpha", as_float, 1.0) == op.read("beta", as_float, 1.0) == 1
    if bias and is_plain and constant_shape(bias) == (channels,) and not bias.is_shared:
        return bias
    return None
