"""What ONNX can spell, and ONNX Runtime can run."""

import math
from collections.abc import Mapping

from quantsat.ir.core import Value
from quantsat.ir.interfaces import Shape
from quantsat.ir.interfaces.onnx import CONV, GEMM, MATMUL
from quantsat.ir.types import F32, FloatType, element_type
from quantsat.solver.backends.onnxruntime.lower.blocks import PLANES
from quantsat.solver.backends.onnxruntime.lower.packing import planes
from quantsat.solver.backends.onnxruntime.releases import Features, named
from quantsat.solver.calibrate.ranges import is_calibrated
from quantsat.solver.graph.legality import Request
from quantsat.solver.read.weights import Weight
from quantsat.solver.targets import FLOAT, Format, Target

_BLOCK_KERNEL_SIZES = (16, 32, 64, 128, 256)
_BLOCK_KERNEL_TYPES = (F32, FloatType("f16"), FloatType("bf16"))


class OnnxRules:
    def __init__(self, target: Target, features: Features) -> None:
        self._target, self._features = target, features

    def can_store(self, weight: Weight, format: Format) -> bool:
        """Packing needs a multiple of eight elements for whole bytes: in a table, in each row."""
        if not self._target.folds_constants or format.bits >= 8 or format.decoding:
            return True
        elements = weight.array[0].size if weight.is_table else weight.array.size
        return elements % 8 == 0 and (self._features.joins_planes or len(planes(format.bits)) == 1)

    def why_lacking(self, format: Format) -> str | None:
        if format.block_size and format.bits == 8 and not self._features.has_8_bit_blocks:
            return f"ONNX Runtime {named(self._features.release)} has no kernel for 8-bit blocks"
        if (
            format.decoding
            and 2 in PLANES.get(format.bits, ())
            and not self._features.has_2_bit_blocks
        ):
            return (
                f"ONNX Runtime {named(self._features.release)} has no fast kernel for 2-bit blocks"
            )
        if is_calibrated(format) and not self._features.has_fixed_scales:
            return "ONNX Runtime has no QuantizeLinear for the model's opset"
        return None

    def why_illegal(self, request: Request, shapes: Mapping[Value, Shape]) -> str | None:
        if request.weight:
            return _why_no_weights(request, request.weight, shapes)
        format, value = request.format, request.anchor.value
        is_in_blocks = format.scale_from == "runtime-blocks"
        if element_type(value.type) not in (_BLOCK_KERNEL_TYPES if is_in_blocks else (F32,)):
            return f"integer kernels need float32 tensors, not {element_type(value.type)}"
        if format.is_derived:
            return None
        if format.bits not in (8, 16) or format.limit or format.granularity != "tensor":
            return "ONNX activations have 8 or 16 bits, their full range and one scale"
        if format.scale_from == "runtime-rows":
            return "ONNX has no kernel that scales each row at run time"
        if format.is_dynamic and (format.bits, format.signed) != (8, is_in_blocks):
            return "scales taken at run time give 8 bits: signed in blocks, and else unsigned"
        if value.producer and value.producer.name == "onnx.DequantizeLinear":
            return "it is quantized already"
        return None


def _why_no_weights(request: Request, weight: Weight, shapes: Mapping[Value, Shape]) -> str | None:
    op, format, layer = request.op, request.format, request.layer
    scaling = request.input.scale_from if request.input and layer else None
    if scaling in ("runtime", "runtime-blocks") and op.name not in (MATMUL, GEMM):
        return "only matrix products scale their input at run time"
    if not layer and format.block_size and not format.decoding:
        return "only a decoder's table is looked up in blocks"
    if (
        not (layer or format.decoding)
        and math.prod(shapes.get(op.results[0], ())) > weight.array.size
    ):
        return "it looks up more elements than its table has, and would scale each of them"
    # Before a matrix product, ONNX Runtime would round the input, or take forty times as long.
    can_dequantize = op.name == CONV and request.kernel.result(0) == FLOAT
    if layer and scaling is None and not (can_dequantize and weight.array.dtype == "f4"):
        return "only a float32 convolution takes float inputs and integer weights"
    if layer and (scaling == "runtime-blocks") != (format.granularity == "block"):
        return "weights in blocks go with inputs in blocks"
    if format.granularity == "block" and format.bits not in PLANES:
        return "weights in blocks have 2, 4, 6 or 8 bits"
    if format.block_size not in (None, *_BLOCK_KERNEL_SIZES):
        return "a block's size is a power of two from 16 to 256"
    return None
