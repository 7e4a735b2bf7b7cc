"""The interfaces of StableHLO's ops."""

import math
import re
from collections.abc import Callable

from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects import stablehlo
from quantsat.ir.dialects.shapes import rank_of, shape_of
from quantsat.ir.dialects.windows import convolution
from quantsat.ir.interfaces.kinds import Dialect, Linear, Shape, Trait, Window, Work, constant_shape

CONVOLUTION, GATHER = "stablehlo.convolution", "stablehlo.gather"
PRODUCTS = ("stablehlo.dot_general", "stablehlo.dot")

_TRAITS = {
    Trait.VIEW: "reshape|broadcast|broadcast_in_dim|optimization_barrier",
    Trait.REARRANGES: "reshape|transpose",
    Trait.READS_SHAPE: "get_dimension_size",
    Trait.PERIODIC: "cosine|sine|tan",
    Trait.RANDOM: "rng",
    Trait.SELECTS: "sort|top_k",
    Trait.MIXES_ROWS: "convolution|dot|dot_general|reduce|scatter",
    Trait.HOLDS_WEIGHTS: "convolution|dot|dot_general|dynamic_slice|gather",
    Trait.READS_PART: "dynamic_slice|gather",
    Trait.OPAQUE: r"custom_call|uniform_\w+|bitcast_convert|optimization_barrier",
}


def channel_axis_of_result(layer: Linear) -> int:
    if layer.window:
        return convolution(layer.op).output.index("f")
    return rank_of(layer.op.result) - 1


class StableHlo(Dialect):
    def traits(self, name: str) -> Trait:
        op_type = name.partition(".")[2]
        return Trait(sum(t.value for t, names in _TRAITS.items() if re.fullmatch(names, op_type)))

    def output_axis(self, name: str, op: Operation, rank: int) -> int | None:
        if name == CONVOLUTION:
            return convolution(op).kernel.index("o")
        free = stablehlo.product(op).right_free if name in PRODUCTS else []
        return free[-1] if free else None

    def linear(self, op: Operation) -> Linear | None:
        is_layer = op.name == CONVOLUTION or op.name in PRODUCTS
        shape = constant_shape(op.operands[1]) if is_layer else None
        if not shape or not all(shape) or shape_of(op.operands[0].type) is None:
            return None
        return _convolution(op, shape) if op.name == CONVOLUTION else _product(op, shape)

    def is_lookup(self, op: Operation) -> bool:
        if op.name != GATHER or not (table := shape_of(op.operands[0].type)):
            return False
        layout = stablehlo.gather(op)
        is_whole_rows = layout.sizes == [1, *table[1:]] and 0 not in layout.offsets
        return is_whole_rows and layout.starts == [0] and not layout.batching

    def work(self, op: Operation, shape_of: Callable[[Value], Shape]) -> Work | None:
        if op.name != CONVOLUTION and op.name not in PRODUCTS:
            return None
        input, weight, result = map(shape_of, (*op.operands, op.result))
        if not (input and weight):
            return None
        if op.name in PRODUCTS:
            summed = (input[axis] for axis, _ in stablehlo.product(op).contracted)
            return Work(math.prod(result) * math.prod(summed))
        layout = convolution(op)
        filters, channels = (weight[layout.kernel.index(name)] for name in "oi")
        window = math.prod(weight) // max(filters * channels, 1)
        return Work.of_convolution(
            math.prod(result), filters, channels, window, layout.feature_groups
        )


def _product(op: Operation, shape: Shape) -> Linear | None:
    layout = stablehlo.product(op)
    if layout.batch or len(layout.contracted) != 1 or len(layout.right_free) != 1:
        return None
    ((summed, _),), (axis,), last = layout.contracted, layout.right_free, rank_of(op.result) - 1
    summed -= rank_of(op.operands[0])  # From the end, so that it holds for a choice of rows too.
    return Linear(op, shape, axis, _own_bias(op.result, last), summed, geometry=summed)


def _convolution(op: Operation, shape: Shape) -> Linear | None:
    layout = convolution(op)
    slides = layout.slides
    is_plain = all(min(each.padding) >= 0 == each.padding[2] for each in slides)
    if not is_plain or layout.batch_groups > 1 or any(layout.reversals):
        return None
    spatial = [str(axis) for axis in range(len(slides))]
    others = [name for name in layout.kernel if name != "o"]
    sizes = tuple(shape[layout.kernel.index(name)] for name in spatial)
    window = Window(
        tuple(map(layout.input.index, ["b", "f", *spatial])),
        tuple(map(others.index, ["i", *spatial])),
        sizes,
        [each.stride for each in slides],
        [each.dilation for each in slides],
        lambda _: [each.padding[:2] for each in slides],
    )
    bias = _own_bias(op.result, layout.output.index("f"))
    geometry = repr((layout.input, others, slides, sizes, layout.feature_groups))
    channels, axis = layout.input.index("f"), layout.kernel.index("o")
    return Linear(op, shape, axis, bias, channels, layout.feature_groups, window, geometry)


def _own_bias(result: Value, axis: int) -> Value | None:
    """The vector that the result's one user adds along an axis, by way of broadcasts."""
    uses = result.uses()
    if len(uses) != 1 or uses[0][0].name != "stablehlo.add":
        return None
    channels, value = (shape_of(result.type) or ())[axis], uses[0][0].operands[1 - uses[0][1]]
    while not value.is_shared and (op := value.producer):
        if constant_shape(value) == (channels,):
            return value
        if op.name == "stablehlo.broadcast_in_dim" and axis in (
            kept := stablehlo.broadcast_dimensions(op)
        ):
            axis, value = kept.index(axis), op.operands[0]
        elif op.name == "stablehlo.reshape" and shape_of(op.operands[0].type) == (channels,):
            if (shape_of(value.type) or ())[axis] != channels:
                break
            axis, value = 0, op.operands[0]
        else:
            break
    return None
