"""Why an ONNX op cannot take a kernel that the target has for its kind."""

import math
from collections.abc import Mapping

from quantsat.ir.core import CONSTANTS, Operation, Value
from quantsat.ir.types import F32, FloatType, element_type
from quantsat.solver.graph.model import Anchor, ConstraintGraph, Site
from quantsat.solver.prepare.layers import CONV, GEMM, MATMUL, constant_shape, layer_of
from quantsat.solver.prepare.weights import Constants, Weight, is_lookup
from quantsat.solver.targets import FLOAT, Format, Kernel, Target

_BLOCK_KERNEL_BITS = (4, 8)
_BLOCK_KERNEL_SIZES = (16, 32, 64, 128, 256)
_BLOCK_KERNEL_TYPES = (F32, FloatType("f16"), FloatType("bf16"))


def can_store(weight: Weight, format: Format, target: Target) -> bool:
    """Packing fills whole bytes, so it needs a multiple of eight elements: in a table, a row."""
    is_packed = target.folds_constants and format.bits < 8
    elements = weight.array[0].size if weight.is_table else weight.array.size
    return weight.fits(format) and not (is_packed and elements % 8)


class OnnxObjections:
    def __init__(
        self,
        graph: ConstraintGraph,
        constants: Constants,
        shapes: Mapping[Value, tuple[int, ...]],
        unseen: Mapping[Value, str],
    ) -> None:
        """`shapes` has the tensors that samples can be seen to flow through. `unseen` has those
        that depend on an input that is always zero, with its name.
        """
        self._graph, self._constants, self._shapes, self._unseen = graph, constants, shapes, unseen

    def __call__(self, site: Site, kernel: Kernel) -> str | None:
        if site.op.regions:
            return "it holds a subgraph"
        for anchor, format in self._graph.formats(site, kernel).items():
            if objection := self._objection(site, kernel, anchor, format):
                return objection
        return None

    def _objection(self, site: Site, kernel: Kernel, anchor: Anchor, format: Format) -> str | None:
        value = anchor.value
        if reason := self._constants.exact.get(value):
            return reason
        if format.weights:
            return self._to_weights(site, kernel, anchor, format)
        is_in_blocks = format.scale_from == "runtime-blocks"
        if element_type(value.type) not in (_BLOCK_KERNEL_TYPES if is_in_blocks else (F32,)):
            return f"integer kernels need float32 tensors, not {element_type(value.type)}"
        if format.is_derived:
            layer = layer_of(site.op)
            channels = layer and (layer.weight_shape[layer.axis],)
            return (
                None
                if channels and constant_shape(value) == channels
                else "its bias is not a constant vector"
            )
        if format.bits not in (8, 16) or format.limit or format.granularity != "tensor":
            return "ONNX activations have 8 or 16 bits, their full range and one scale"
        if format.is_dynamic and (format.bits, format.signed) != (8, is_in_blocks):
            return "scales taken at run time give 8 bits: signed in blocks, and else unsigned"
        producer = value.producer
        if producer and producer.name in CONSTANTS:
            if not all(constant_shape(value) or ()):
                return "one of its tensors is empty"
            return "its first operand is a constant" if format.is_dynamic else None
        if producer and producer.name == "onnx.DequantizeLinear":
            return "it is quantized already"
        if is_in_blocks:
            return None  # An outlier coarsens only its own block, so no sample need vouch for it.
        if value not in self._shapes:
            return "no samples show the range of its tensors"
        if value in self._unseen and (format.smoothed or not format.is_dynamic):
            return f"the input '{self._unseen[value]}' is zero in every sample"
        return None

    def _to_weights(self, site: Site, kernel: Kernel, anchor: Anchor, format: Format) -> str | None:
        op, weight = site.op, self._constants.weights.get(anchor.value)
        if weight is None:
            return "it has no constant weights of a size worth quantizing"
        layer = layer_of(op) if anchor.index == 1 else None
        axis = layer.axis if layer else 0 if is_lookup(op) and anchor.index == 0 else None
        if axis is None or axis != weight.axis or (layer and not weight.layer):
            return "its weights are not laid out as the kernel reads them"
        if format.encoding == "float" or not can_store(weight, format, self._graph.target):
            return f"its weights do not divide evenly into {anchor.format_in(kernel)}"
        input = self._graph.target.formats.get(kernel.operand(0))
        scaling = input.scale_from if input and layer else None
        if scaling in ("runtime", "runtime-blocks") and op.name not in (MATMUL, GEMM):
            return "only matrix products scale their input at run time"
        if not layer and math.prod(self._shapes.get(op.results[0], ())) > weight.array.size:
            return "it looks up more elements than its table has, and would scale each of them"
        if layer and scaling is None and not _can_dequantize(op, kernel, weight):
            return "only a float32 convolution takes float inputs and integer weights"
        if (scaling == "runtime-blocks") != (format.granularity == "block"):
            return "weights in blocks go with inputs in blocks"
        if format.granularity == "block" and format.bits not in _BLOCK_KERNEL_BITS:
            return "weights in blocks have 4 or 8 bits"
        if format.block_size not in (None, *_BLOCK_KERNEL_SIZES):
            return "a block's size is a power of two from 16 to 256"
        if input and input.smoothed and weight.value.is_shared:
            return "shared weights cannot be smoothed for one user"
        return None


def _can_dequantize(op: Operation, kernel: Kernel, weight: Weight) -> bool:
    """Before a matrix product, ONNX Runtime would round the input, or take forty times as long."""
    return op.name == CONV and kernel.result(0) == FLOAT and element_type(weight.value.type) == F32
