"""Why an ONNX op cannot take a kernel that the target has for its kind."""

from collections.abc import Container

from quantsat.ir.core import CONSTANTS, Value
from quantsat.ir.types import F32, element_type
from quantsat.solver.graph.model import Anchor, ConstraintGraph, Site
from quantsat.solver.prepare.layers import GATHER, GEMM, MATMUL, constant_shape, layer_of
from quantsat.solver.prepare.weights import Constants, Weight, is_lookup
from quantsat.solver.targets import Format, Kernel, Target

_BLOCK_KERNEL_BITS = (4, 8)


def can_store(weight: Weight, format: Format, target: Target) -> bool:
    """Packing fills whole bytes, so it needs a multiple of eight elements."""
    is_packed = target.folds_constants and format.bits < 8
    return weight.fits(format) and not (is_packed and weight.array.size % 8)


class OnnxObjections:
    def __init__(
        self, graph: ConstraintGraph, constants: Constants, watched: Container[Value]
    ) -> None:
        """`watched` holds the tensors that samples can be seen to flow through."""
        self._graph, self._constants, self._watched = graph, constants, watched

    def __call__(self, site: Site, kernel: Kernel) -> str | None:
        if site.op.regions:
            return "it holds a subgraph"
        for anchor, format in self._graph.formats(site, kernel).items():
            if objection := self._objection(site, kernel, anchor, format):
                return objection
        return None

    def _objection(self, site: Site, kernel: Kernel, anchor: Anchor, format: Format) -> str | None:
        value = anchor.value
        if value in self._constants.not_finite:
            return "a constant of its holds infinity or NaN"
        if format.weights:
            return self._to_weights(site, kernel, anchor, format)
        if element_type(value.type) != F32:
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
        producer = value.producer
        if producer and producer.name in CONSTANTS:
            if not all(constant_shape(value) or ()):
                return "one of its tensors is empty"
            return "its first operand is a constant" if format.is_dynamic else None
        if producer and producer.name == "onnx.DequantizeLinear":
            return "it is quantized already"
        if value not in self._watched:
            return "no samples show the range of its tensors"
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
        if op.name != GATHER and scaling is None:
            return "ONNX has no kernel for float inputs and integer weights"
        if (scaling == "runtime-blocks") != (format.granularity == "block"):
            return "weights in blocks go with inputs in blocks"
        if format.granularity == "block" and format.bits not in _BLOCK_KERNEL_BITS:
            return "weights in blocks have 4 or 8 bits"
        if input and input.smoothed and weight.value.is_shared:
            return "shared weights cannot be smoothed for one user"
        return None
