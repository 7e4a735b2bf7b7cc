"""The pass infer-quantized-types, for IR that carries its own statistics."""

from quantsat.ir.core import Module
from quantsat.ir.errors import InputError
from quantsat.ir.passes.contract import Pass
from quantsat.solver.backends import lowering_of
from quantsat.solver.infer.report import InferOptions, InferReport
from quantsat.solver.infer.typed import give_types
from quantsat.solver.targets import load_target


def infer_quantized_types(module: Module, options: InferOptions) -> InferReport:
    if any(op.name.startswith("onnx.") for op in module.walk()):
        raise InputError("an ONNX model has no statistics; quantize it with samples instead")
    target = load_target(options.target or "fxpmath")
    if (lowering := lowering_of(target)) is None:
        return give_types(module, target, options)
    from quantsat.solver.infer.lowered import lower_to_kernels  # Its encoders are slow to import.

    return lower_to_kernels(module, target, lowering, options)


PASS = Pass(
    "Choose a quantized type for every float tensor that has a range.",
    InferOptions,
    InferReport,
    infer_quantized_types,
)
