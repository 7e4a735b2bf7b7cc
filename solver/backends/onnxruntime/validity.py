"""The checks that a result passes before it is written: ONNX's own, and the target's rules.

A result answers only for what quantization did, so a fault that the float model has too is let be.
"""

from pathlib import Path

from onnx import checker, shape_inference

from quantsat.solver.backends.onnxruntime.check import check_model
from quantsat.solver.backends.onnxruntime.runtime import Purpose, Session
from quantsat.solver.check.rules import require_no_more_violations
from quantsat.solver.measure.running import RunError, UnknownOpError
from quantsat.solver.targets import Target


def require_valid(result: Path, original: Path, target: Target) -> None:
    if fault := _checker_fault(result, original):
        raise RunError(f"onnx.checker refuses the quantized model: {fault}")
    require_no_more_violations(lambda path: check_model(path, target), result, original)


def require_loadable(result: Path, original: Path) -> None:
    try:
        Session(result, Purpose.AS_WRITTEN)
    except RunError:
        try:
            Session(original, Purpose.AS_WRITTEN)  # If this fails too, that is the fault to report.
        except UnknownOpError:
            return
        raise


def _checker_fault(result: Path, original: Path) -> str | None:
    for is_full in True, False:
        if (fault := _complaint(result, is_full)) is None or not _complaint(original, is_full):
            return fault
    return None


def _complaint(path: Path, is_full: bool) -> str | None:
    try:
        checker.check_model(path, full_check=is_full)
    except (checker.ValidationError, shape_inference.InferenceError) as error:
        return " ".join(str(error).split())
    return None
