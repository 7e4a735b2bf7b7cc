"""What this back end can write in StableHLO, in forms that IREE makes fast."""

import math
from collections.abc import Mapping

from quantsat.ir.core import Value
from quantsat.ir.interfaces import Linear, Shape, as_linear
from quantsat.ir.types import FloatType, element_type
from quantsat.solver.backends.iree.layers import tiles
from quantsat.solver.backends.iree.ops import is_static
from quantsat.solver.graph.legality import Request
from quantsat.solver.read.weights import Weight
from quantsat.solver.targets import FLOAT, Format

_FLOATS = frozenset(map(FloatType, ("bf16", "f16", "f32")))
# More products of two bytes could overflow their 32-bit sum.
_LARGEST_FAN_IN = 1 << 16
# Each position of a window is an op of its own, which takes time to compile.
_LARGEST_WINDOW = 64


class IreeRules:
    def can_store(self, weight: Weight, format: Format) -> bool:
        return format.encoding == "integer" and format.bits == 8 and not format.block_size

    def why_lacking(self, format: Format) -> str | None:
        return None

    def why_illegal(self, request: Request, shapes: Mapping[Value, Shape]) -> str | None:
        op, format, layer = request.op, request.format, request.layer
        if request.kernel.result(0) != FLOAT:
            return "integer kernels here have float results"
        if request.weight:
            return None
        if layer is None or request.anchor.index != 0 or request.kernel.operand(1) == FLOAT:
            return "only a product or convolution with constant weights takes an integer input"
        is_byte = format.bits == 8 and format.signed and format.granularity == "tensor"
        if not is_byte or format.scale_from not in ("range", "runtime-rows"):
            return "an input has 8 signed bits, with one fixed scale or one for each row"
        if not is_static(*op.operands, op.result):
            return "its shapes are not static"
        if not _FLOATS.issuperset(element_type(v.type) for v in (*op.operands, op.result)):
            return "integer kernels need floats of 16 or 32 bits"
        return _why_no_layer(layer)


def _why_no_layer(layer: Linear) -> str | None:
    if layer.groups > 1:
        return "a grouped convolution is no single product"
    if layer.fan_in > _LARGEST_FAN_IN:
        return "its sums could overflow 32 bits"
    if layer.window and math.prod(layer.window.sizes) > _LARGEST_WINDOW and not tiles(layer.window):
        return f"its window has over {_LARGEST_WINDOW} positions"
    others = filter(None, map(as_linear, layer.input.users))
    if any(other.channel_axis != layer.channel_axis for other in others):
        return "another layer sums its input along another axis"
    return None
