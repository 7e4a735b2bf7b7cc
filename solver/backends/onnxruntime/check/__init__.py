"""Checking any quantized ONNX model against a target's rules."""

from collections.abc import Mapping
from pathlib import Path

from quantsat.ir.formats.onnx import inline_functions, read
from quantsat.solver.backends.onnxruntime.check.forms import operators
from quantsat.solver.check.report import CheckReport
from quantsat.solver.check.rules import check_operators
from quantsat.solver.targets import Target


def check_model(
    path: Path, target: Target, *, external_data: Mapping[str, Path] | None = None
) -> CheckReport:
    """List the ops that break the target's rules, whichever quantizer made the model."""
    module = read(path, external_data=external_data)
    inline_functions(module)
    return check_operators(list(operators(module, target)), target)
