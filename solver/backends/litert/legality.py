"""What a `.tflite` model can spell, and LiteRT can run."""

from collections.abc import Mapping

import numpy as np

from quantsat.ir.core import Value
from quantsat.ir.interfaces import Shape
from quantsat.ir.interfaces.tfl import CONV, DENSE, is_pointwise
from quantsat.ir.types import F32, element_type
from quantsat.solver.graph.legality import Request
from quantsat.solver.read.weights import Weight, fits_float16
from quantsat.solver.targets import FLOAT, Format

_BLOCK_MULTIPLE = 32
_MOST_AXES = 6


class LiteRtRules:
    def __init__(self, unsampled: Mapping[Value, str]) -> None:
        self._unsampled = unsampled

    def can_store(self, weight: Weight, format: Format) -> bool:
        """XNNPACK expands 8 and 16 bits as it loads. Others would cost an op its fast kernel."""
        is_expanded = format.bits >= 8 and not format.block_size
        return weight.array.dtype == np.float32 and (is_expanded or format.kernel_only)

    def why_lacking(self, format: Format) -> str | None:
        return None

    def why_illegal(self, request: Request, shapes: Mapping[Value, Shape]) -> str | None:
        format, value = request.format, request.anchor.value
        if element_type(value.type) != F32:
            return f"integer kernels need float32 tensors, not {element_type(value.type)}"
        if request.layer and element_type(request.op.operands[1].type) != F32:
            return "its weights are not float32"
        if request.weight:
            return _why_no_weights(request, request.weight)
        if format.is_derived:
            return None
        if format.bits not in (8, 16) or not format.signed or format.granularity != "tensor":
            return "LiteRT's activations are signed, with 8 or 16 bits and one scale"
        if format.limit or (format.bits == 16 and not format.symmetric):
            return "LiteRT's activations have their full range, and at 16 bits are symmetric"
        if format.is_dynamic and (format.scale_from, format.bits) != ("runtime-rows", 8):
            return "LiteRT takes scales at run time for each row, and for 8 bits"
        if format.is_dynamic and not (request.layer and request.op.name in (CONV, DENSE)):
            return "only a product or a convolution scales its input at run time"
        if format.is_dynamic and request.layer and request.layer.groups > 1:
            return "a grouped convolution does not scale its input at run time"
        if len(shapes.get(value, ())) > _MOST_AXES:
            return f"its tensors have over {_MOST_AXES} axes"
        is_safe = format.is_dynamic and not format.smoothed and value in shapes
        return None if is_safe else self._unsampled.get(value)


def _why_no_weights(request: Request, weight: Weight) -> str | None:
    op, format, layer = request.op, request.format, request.layer
    if format.bits not in (4, 8):
        return "LiteRT's kernels take weights of 4 or 8 bits"
    if format.zero_points:
        return "LiteRT's weights have no zero points"
    if layer is None:
        is_matrix = weight.array.ndim == 2 and weight.array.shape[1] * format.bits % 8 == 0
        return None if is_matrix else "only the rows of a matrix, in whole bytes, are looked up"
    if request.input is None:
        return "a layer with integer weights takes an integer input"
    if request.kernel.result(0) == FLOAT and not request.input.is_dynamic:
        return "a layer with a fixed scale for its input has one for its result"
    if format.bits == 4 and not (op.name == DENSE or is_pointwise(op)):
        return "only products and 1 x 1 convolutions have a fast kernel for 4 bits"
    if format.bits == 4 and layer.fan_in % 2:
        return "a row of 4-bit weights must fill whole bytes"
    if format.block_size is None:
        return None
    if format.bits != 4 or format.block_size % _BLOCK_MULTIPLE or not request.input.is_dynamic:
        return f"blocks have 4 bits and a multiple of {_BLOCK_MULTIPLE} weights, and scale by row"
    return None if fits_float16(weight.array) else "the scales of its blocks would not fit float16"
