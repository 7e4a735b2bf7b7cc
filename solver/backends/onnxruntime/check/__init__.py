"""Checking any quantized ONNX model against a target's rules."""

from collections.abc import Mapping
from pathlib import Path

from quantsat.ir.errors import InputError
from quantsat.ir.formats.onnx import inline_functions, read
from quantsat.solver.backends.onnxruntime.check.forms import operators
from quantsat.solver.backends.onnxruntime.check.report import CheckReport, Violation
from quantsat.solver.backends.onnxruntime.check.rules import faults
from quantsat.solver.targets import Target

__all__ = ["CheckReport", "Violation", "check_model"]


def check_model(
    path: Path, target: Target, *, external_data: Mapping[str, Path] | None = None
) -> CheckReport:
    """List the ops that break the target's rules, whichever quantizer made the model."""
    if target.backend != "onnxruntime":
        raise InputError(f"check takes ONNX models, which the target '{target.name}' does not")
    module = read(path, external_data=external_data)
    inline_functions(module)
    checked = list(operators(module, target))
    violations = [
        Violation(location=operator.op.place, op=operator.op.name, message="; ".join(found))
        for operator in checked
        if (found := faults(operator, target))
    ]
    return CheckReport(target=target.name, ops_checked=len(checked), violations=violations)
