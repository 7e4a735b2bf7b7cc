"""The interfaces of LiteRT's ops. Images have their channels last."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial

from quantsat.ir.attributes import as_bool, as_int, as_string
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.dialects.shapes import shape_of
from quantsat.ir.dialects.tfl import activation, operand
from quantsat.ir.interfaces.kinds import (
    Dialect,
    Linear,
    Shape,
    Trait,
    Window,
    Work,
    constant_shape,
    same_pads,
)
from quantsat.ir.tensors import known_value

CONV, DEPTHWISE, DENSE = "tfl.conv_2d", "tfl.depthwise_conv_2d", "tfl.fully_connected"
BATCH_MATMUL, GATHER, TRANSPOSE_CONV = "tfl.batch_matmul", "tfl.gather", "tfl.transpose_conv"

_OUTPUT_AXES = {CONV: 0, DEPTHWISE: 3, DENSE: 0, TRANSPOSE_CONV: 0}
_BOUNDS = {
    "tfl.relu": (0, math.inf),
    "tfl.relu6": (0, 6),
    "tfl.relu_0_to_1": (0, 1),
    "tfl.relu_n1_to_1": (-1, 1),
}
_HOMOGENEOUS_IN = {
    (0,): r"(average|max)_pool_2d|(leaky_)?relu|mean|mul|pad|prelu|resize_\w+",
    (0, 1): "add",
    (1, 2): "(depthwise_)?conv_2d",
}
_TRAITS = {
    Trait.VIEW: "reshape|squeeze|expand_dims",
    Trait.POOL: "max_pool_2d",
    Trait.READS_SHAPE: "shape|rank",
    Trait.PERIODIC: "cos|sin",
    Trait.RANDOM: r"random_\w+|multinomial|stablehlo_rng\w+",
    Trait.SELECTS: r"non_max_suppression\w+|topk_v2|where|unique",
    Trait.MIXES_ROWS: r"\w*conv\w*|fully_connected|batch_matmul|one_hot|mean|sum|reduce_\w+",
    Trait.HOLDS_WEIGHTS: r"\w*(conv_[23]d|_conv|lstm|rnn)\w*|fully_connected|batch_matmul|gather",
    Trait.READS_PART: "gather",
    Trait.BIASED: "conv_2d|depthwise_conv_2d|fully_connected",
    Trait.OPAQUE: r"custom|delegate|(de)?quantize|densify|bitcast|stablehlo_\w+",
}


def is_pointwise(op: Operation) -> bool:
    """Whether a convolution is a product on each pixel's channels."""
    weights, input = constant_shape(op.operands[1]), shape_of(op.operands[0].type)
    has_unit_steps = all(op.read(f"stride_{axis}", as_int, 1) == 1 for axis in "hw")
    is_whole = bool(weights and input and weights[1:] == (1, 1, input[-1]))
    return op.name == CONV and is_whole and has_unit_steps


class Tfl(Dialect):
    def traits(self, name: str) -> Trait:
        op_type = name.removeprefix("tfl.")
        return Trait(sum(t.value for t, names in _TRAITS.items() if re.fullmatch(names, op_type)))

    def output_axis(self, name: str, op: Operation, rank: int) -> int | None:
        return _OUTPUT_AXES.get(name)

    def linear(self, op: Operation) -> Linear | None:
        if op.name not in (CONV, DEPTHWISE, DENSE) or len(op.operands) < 2:
            return None
        shape, input = constant_shape(op.operands[1]), shape_of(op.operands[0].type)
        rank, channels = 2 if op.name == DENSE else 4, input[-1] if input else None
        if not (shape and all(shape) and len(shape) == rank and channels):
            return None
        axis, bias = _OUTPUT_AXES[op.name], operand(op, 2)
        if bias and (bias.is_shared or constant_shape(bias) != (shape[axis],)):
            bias = None
        if op.name == DENSE or is_pointwise(op):
            is_plain = channels == shape[-1] and not op.read("weights_format", as_int, 0)
            return Linear(op, shape, axis, bias) if is_plain else None
        groups, rest = divmod(channels, shape[3] if op.name == CONV else 1)
        if rest or shape[axis] % groups or len(input or ()) != rank:
            return None
        window = _window(op, shape[1:3])
        geometry = repr((op.name, groups, window.sizes, window.strides, window.dilations))
        return Linear(op, shape, axis, bias, -1, groups, window, (geometry, _is_padded(op)))

    def is_lookup(self, op: Operation) -> bool:
        return op.name == GATHER and not any(op.read(n, as_int, 0) for n in ("axis", "batch_dims"))

    def homogeneous_in(self, op: Operation, module: Module) -> Sequence[int]:
        if activation(op) not in ("NONE", "RELU") or _mixes_channels(op, module):
            return ()
        op_type = op.name.removeprefix("tfl.")
        return next(
            (at for at, names in _HOMOGENEOUS_IN.items() if re.fullmatch(names, op_type)), ()
        )

    def channel_factors(self, op: Operation) -> Value | None:
        if op.name != "tfl.mul" or (factors := op.operands[-1]).is_shared:
            return None
        channels = (shape_of(op.operands[0].type) or ())[-1:]
        return factors if channels and constant_shape(factors) == channels else None

    def clamp(self, op: Operation, module: Module) -> tuple[float, float] | None:
        return _BOUNDS.get(op.name)

    def work(self, op: Operation, shape_of: Callable[[Value], Shape]) -> Work | None:
        if op.name not in (*_OUTPUT_AXES, BATCH_MATMUL) or len(op.operands) < 2:
            return None
        first, weights = (shape_of(value) or (1,) for value in op.operands[:2])
        outputs = math.prod(shape_of(op.results[0]))
        if op.name == BATCH_MATMUL:
            return Work(outputs * first[-2:][0 if op.read("adj_x", as_bool, False) else -1])
        if op.name == DENSE or len(weights) != 4:
            return Work(outputs * weights[-1])
        if op.name == TRANSPOSE_CONV:
            return Work(math.prod(shape_of(op.operands[2])) * math.prod(weights[:3]))
        channels, filters = (weights[3], weights[0]) if op.name == CONV else (1, weights[3])
        groups = first[-1] // max(channels, 1)
        return Work.of_convolution(outputs, filters, channels, math.prod(weights[1:3]), groups)


def _mixes_channels(op: Operation, module: Module) -> bool:
    if op.name not in ("tfl.mean", "tfl.pad"):
        return False
    if (numbers := known_value(op.operands[-1], module)) is None or not numbers.size:
        return True
    if op.name == "tfl.pad":
        return bool(numbers.flat[-2:].any())
    return not {*numbers.flat} <= {*range(len(shape_of(op.operands[0].type) or ()) - 1)}


def _is_padded(op: Operation) -> bool:
    return op.read("padding", as_string, "SAME") == "SAME"


def _window(op: Operation, sizes: Shape) -> Window:
    strides = [op.read(f"stride_{axis}", as_int, 1) for axis in "hw"]
    dilations = [op.read(f"dilation_{axis}_factor", as_int, 1) for axis in "hw"]
    spans = [(size - 1) * step + 1 for size, step in zip(sizes, dilations, strict=True)]
    pads = partial(same_pads, spans, strides) if _is_padded(op) else lambda _: [(0, 0)] * 2
    weight_axes = (2, 0, 1) if op.name == CONV else (0, 1, 2)
    return Window((0, 3, 1, 2), weight_axes, sizes, strides, dilations, pads)
