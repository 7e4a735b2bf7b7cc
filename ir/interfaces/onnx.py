"""The interfaces of ONNX's ops."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial

from quantsat.ir.attributes import as_float, as_int, as_ints, as_string
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.interfaces.kinds import (
    Dialect,
    Linear,
    Pads,
    Shape,
    Trait,
    Window,
    Work,
    constant_shape,
    same_pads,
)
from quantsat.ir.tensors import known_value
from quantsat.ir.types import NoneType

CONV, GEMM, MATMUL, GATHER = "onnx.Conv", "onnx.Gemm", "onnx.MatMul", "onnx.Gather"
CONV_TRANSPOSE = "onnx.ConvTranspose"

_WINDOW_ATTRIBUTES = ("auto_pad", "dilations", "group", "pads", "strides")
_HOMOGENEOUS_IN = {
    CONV: (1, 2),
    "onnx.Add": (0, 1),
    **{
        f"onnx.{name}": (0,)
        for name in ("AveragePool", "GlobalAveragePool", "LeakyRelu", "MaxPool", "Relu")
    },
}
_TRAITS = {
    Trait.VIEW: "Flatten|Reshape|Squeeze|Unsqueeze|Identity",
    Trait.POOL: "MaxPool",
    Trait.SUM: "Add",
    Trait.READS_SHAPE: "Shape|Size",
    Trait.PERIODIC: "Cos|Sin|Tan",
    Trait.RANDOM: r"Random\w+|Bernoulli|Multinomial",
    Trait.SELECTS: "NonMaxSuppression|NonZero|TopK|Compress",
    Trait.MIXES_ROWS: r"(Conv|Gemm|MatMul|OneHot|Scatter|Reduce)\w*",
    Trait.HOLDS_WEIGHTS: r"\w*Conv\w*|Gemm|MatMul|Einsum|Gather|LSTM|GRU|RNN"
    r"|com\.microsoft\.(\w*Attention|EmbedLayerNormalization|Fused\w+)",
    Trait.READS_PART: "Gather",
    Trait.BIASED: "Conv|Gemm",
    Trait.OPAQUE: r"(?!com\.microsoft\.).*\..*|(.*\.)?Q[A-Z].*|.*(uantiz|NBits|Integer).*"
    r"|.*(GroupQueryAttention|RotaryEmbedding)",  # Their constants are rotary tables.
}


def operand(op: Operation, index: int) -> Value | None:
    """An optional operand, or None if it is omitted."""
    present = index < len(op.operands) and not isinstance(op.operands[index].type, NoneType)
    return op.operands[index] if present else None


def output_axis_of(name: str, op: Operation, rank: int) -> int | None:
    """For an op that has the weights and attributes of the op with this name."""
    if name == GEMM:
        return 0 if op.read("transB", as_int, 0) else 1
    return {CONV: 0, CONV_TRANSPOSE: 1, MATMUL: rank - 1}.get(name)


class Onnx(Dialect):
    def traits(self, name: str) -> Trait:
        op_type = name.removeprefix("onnx.")
        return Trait(sum(t.value for t, names in _TRAITS.items() if re.fullmatch(names, op_type)))

    def output_axis(self, name: str, op: Operation, rank: int) -> int | None:
        return output_axis_of(name, op, rank)

    def linear(self, op: Operation) -> Linear | None:
        if op.name not in (CONV, GEMM, MATMUL) or not (shape := constant_shape(op.operands[1])):
            return None
        axis = output_axis_of(op.name, op, len(shape))
        if axis is None or not all(shape):
            return None
        bias = _own_bias(op, shape[axis])
        if op.name != CONV:
            is_plain = len(shape) == 2 and not op.read("transA", as_int, 0)
            return Linear(op, shape, axis, bias) if is_plain else None
        geometry = shape[1:], *map(op.attribute, _WINDOW_ATTRIBUTES)
        groups = op.read("group", as_int, 1)
        return Linear(op, shape, axis, bias, 1, groups, _window(op, shape[2:]), geometry)

    def is_lookup(self, op: Operation) -> bool:
        return op.name == GATHER and op.read("axis", as_int, 0) == 0

    def homogeneous_in(self, op: Operation, module: Module) -> Sequence[int]:
        return _HOMOGENEOUS_IN.get(op.name, ())

    def clamp(self, op: Operation, module: Module) -> tuple[float, float] | None:
        if op.name != "onnx.Clip":
            return (0, math.inf) if op.name == "onnx.Relu" else None
        bounds = [-math.inf, math.inf]
        for position in 0, 1:
            if given := operand(op, position + 1):
                if (bound := known_value(given, module)) is None or bound.size != 1:
                    return None
                bounds[position] = float(bound.item())
        return bounds[0], bounds[1]

    def work(self, op: Operation, shape_of: Callable[[Value], Shape]) -> Work | None:
        if op.name not in (CONV, CONV_TRANSPOSE, GEMM, MATMUL):
            return None
        input, filters, result = map(shape_of, (*op.operands[:2], op.result))
        if op.name in (GEMM, MATMUL):
            summed = (input or (1,))[0 if op.read("transA", as_int, 0) else -1]
            return Work(math.prod(result) * summed)
        if len(filters) < 3:
            return None
        if op.name == CONV_TRANSPOSE:
            return Work(math.prod(input) * math.prod(filters[1:]))
        window, groups = math.prod(filters[2:]), op.read("group", as_int, 1)
        return Work.of_convolution(math.prod(result), filters[0], filters[1], window, groups)


def _window(op: Operation, sizes: Shape) -> Window:
    ones, rank = [1] * len(sizes), len(sizes) + 2
    strides, dilations = (op.read(name, as_ints, ones) for name in ("strides", "dilations"))
    spans = [(size - 1) * step + 1 for size, step in zip(sizes, dilations, strict=False)]
    pads = partial(_pads, op, spans, strides)
    return Window(tuple(range(rank)), tuple(range(rank - 1)), sizes, strides, dilations, pads)


def _pads(op: Operation, spans: list[int], strides: list[int], sizes: Shape) -> Pads:
    mode = op.read("auto_pad", as_string, "NOTSET")
    if not mode.startswith("SAME"):
        pads = op.read("pads", as_ints, [0] * 2 * len(sizes))
        return list(zip(pads[: len(sizes)], pads[len(sizes) :], strict=True))
    halves = same_pads(spans, strides, sizes)
    return [(less, more) if mode == "SAME_UPPER" else (more, less) for less, more in halves]


def _own_bias(op: Operation, channels: int) -> Value | None:
    bias = operand(op, 2)
    if op.name == MATMUL and len(uses := op.result.uses()) == 1 and uses[0][0].name == "onnx.Add":
        add, position = uses[0]
        bias = add.operands[1 - position]
    is_plain = op.read("alpha", as_float, 1.0) == op.read("beta", as_float, 1.0) == 1
    if bias and is_plain and constant_shape(bias) == (channels,) and not bias.is_shared:
        return bias
    return None
