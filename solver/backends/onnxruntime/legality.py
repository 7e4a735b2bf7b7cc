"""What ONNX can spell, and ONNX Runtime can run."""

import math
from collections.abc import Mapping

from quantsat.ir.core import Value
from quantsat.ir.interfaces import Shape
from quantsat.ir.interfaces.onnx import CONV, GEMM, MATMUL
from quantsat.ir.types import F32, FloatType, element_type
from quantsat.solver.backends.onnxruntime.lower.packing import planes
from quantsat.solver.backends.onnxruntime.releases import Features, named
from quantsat.solver.calibrate.ranges import is_calibrated
from quantsat.solver.graph.legality import Request
from quantsat.solver.read.weights import Weight
from quantsat.solver.targets import FLOAT, Format, Target

_BLOCK_KERNEL_BITS = (4, 8)
_BLOCK_KERNEL_SIZES = (16, 32, 64, 128, 256)
_BLOCK_KERNEL_TYPES = (F32, FloatType("f16"), FloatType("bf16"))


def can_store(weight: Weight, format: Format, target: Target, features: Features) -> bool:
    """Packing fills whole bytes, so it needs a multiple of eight elements: in a table, a row."""
    if not target.folds_constants or format.bits >= 8:
        return True
    elements = weight.array[0].size if weight.is_table else weight.array.size
    return elements % 8 == 0 and (features.joins_planes or len(planes(format.bits)) == 1)


def why_lacking(format: Format, features: Features) -> str | None:
    if format.block_size and format.bits == 8 and not features.has_8_bit_blocks:
        return f"ONNX Runtime {named(features.release)} has no kernel for 8-bit blocks"
    if is_calibrated(format) and not features.has_fixed_scales:
        return "ONNX Runtime has no QuantizeLinear for the model's opset"
    return None


def why_illegal(request: Request, shapes: Mapping[Value, Shape]) -> str | None:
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
    if not layer and math.prod(shapes.get(op.results[0], ())) > weight.array.size:
        return "it looks up more elements than its table has, and would scale each of them"
    # Before a matrix product, ONNX Runtime would round the input, or take forty times as long.
    can_dequantize = op.name == CONV and request.kernel.result(0) == FLOAT
    if layer and scaling is None and not (can_dequantize and weight.array.dtype == "f4"):
        return "only a float32 convolution takes float inputs and integer weights"
    if (scaling == "runtime-blocks") != (format.granularity == "block"):
        return "weights in blocks go with inputs in blocks"
    if format.granularity == "block" and format.bits not in _BLOCK_KERNEL_BITS:
        return "weights in blocks have 4 or 8 bits"
    if format.block_size not in (None, *_BLOCK_KERNEL_SIZES):
        return "a block's size is a power of two from 16 to 256"
    return None
