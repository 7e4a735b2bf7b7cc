"""Holding each operator against the kernels that a target lists for it."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from pathlib import Path

import numpy as np

from quantsat.ir.interfaces import output_axis
from quantsat.ir.tensors import Array
from quantsat.ir.types import IntegerType
from quantsat.solver.check.operators import Encoding, Operator
from quantsat.solver.check.report import CheckReport, Violation
from quantsat.solver.measure.running import RunError
from quantsat.solver.targets import FLOAT, Format, Kernel, Target

_SCALE_TOLERANCE = 2e-3  # relative; a product of scales may have been rounded to float16
_SCALE_SOURCES = {
    "range": "a fixed scale",
    "runtime": "a scale taken at run time",
    "runtime-rows": "scales taken row by row at run time",
    "runtime-blocks": "scales taken block by block at run time",
}


def check_operators(operators: Sequence[Operator], target: Target) -> CheckReport:
    violations = [
        Violation(location=operator.op.place, op=operator.op.name, message="; ".join(found))
        for operator in operators
        if (found := _faults(operator, target))
    ]
    return CheckReport(target=target.name, ops_checked=len(operators), violations=violations)


def require_no_more_violations(
    check: Callable[[Path], CheckReport], result: Path, original: Path
) -> None:
    """A result answers only for what quantization did, not for what its float model has too."""
    if violations := check(result).violations:
        inherited = {(each.op, each.message) for each in check(original).violations}
        for each in violations:
            if (each.op, each.message) not in inherited:
                raise RunError(f"the target's rules are broken at {each.location}: {each.message}")


def _faults(operator: Operator, target: Target) -> list[str]:
    """What keeps the operator from its nearest kernel. Nothing, if it fits one or may be float.

    A runtime fuses a QDQ group that has a kernel's outline, and does not look at the details.
    """
    rule = target.rule_for.get(operator.name)
    may_be_float = target.float_ops != "forbidden" and not operator.is_integer
    refusal = rule and rule.refusal(operator.op)
    if rule is None or refusal:
        reason = refusal or f"the target has no kernel for {operator.name}"
        return [] if may_be_float else [_unrunnable(operator, reason)]
    if rule.rewrite == "expressed-only":
        return []
    kernels = [kernel for kernel in rule.kernels if not any(_gaps(operator, kernel, target))]
    if may_be_float and not (kernels and _has_quantized_activation(operator)):
        return []
    if not kernels:
        gaps = min((list(_gaps(operator, kernel, target)) for kernel in rule.kernels), key=len)
        return [_unrunnable(operator, ", ".join(gaps))]
    found = min((list(_kernel_faults(operator, kernel, target)) for kernel in kernels), key=len)
    return [*found, *(_coupling_faults(operator) if rule.coupled else ())]


def _unrunnable(operator: Operator, reason: str) -> str:
    return reason if operator.is_integer else f"runs in float, which the target forbids: {reason}"


def _has_quantized_activation(operator: Operator) -> bool:
    return any(encoding and not encoding.is_constant for encoding in operator.operands.values())


def _tensors(
    operator: Operator, kernel: Kernel, target: Target
) -> Iterator[tuple[str, Encoding | None, str, Format]]:
    """Each tensor that the kernel wants quantized: its role, encoding, format name and format."""
    for side, encodings, format_of in (
        ("operand", operator.operands, kernel.operand),
        ("result", operator.results, kernel.result),
    ):
        for index, encoding in encodings.items():
            if (name := format_of(index)) != FLOAT:
                format = target.formats[name]
                role = "the weight" if format.weights else f"{side} {index}"
                yield "the bias" if format.is_derived else role, encoding, name, format


def _gaps(operator: Operator, kernel: Kernel, target: Target) -> Iterator[str]:
    """Where the operator lacks even the kernel's outline."""
    if kernel.operand(0) == FLOAT and operator.operands.get(0):
        yield "the kernel takes a float input"
    for role, encoding, _, format in _tensors(operator, kernel, target):
        if encoding is None:
            # A runtime that has floats quantizes a float bias itself, or adds it afterwards.
            if not format.is_derived or target.float_ops == "forbidden":
                yield f"{role} is not quantized"
        elif format.weights and not encoding.is_constant:
            yield f"the kernel needs constant weights, and {operator.name} has none here"


def _kernel_faults(operator: Operator, kernel: Kernel, target: Target) -> Iterator[str]:
    for role, encoding, name, format in _tensors(operator, kernel, target):
        if encoding is None:
            continue
        for found, wanted in (
            *_storage_faults(encoding, format),
            *_parameter_faults(encoding, format),
            *_granularity_faults(encoding, format, operator),
        ):
            yield f"{role} has {found}, but the format '{name}' {wanted}"
        if format.is_derived:
            yield from _bias_faults(encoding, format, operator)


def _storage_faults(encoding: Encoding, format: Format) -> Iterator[tuple[str, str]]:
    storage = encoding.storage
    container = max(8, 1 << (format.bits - 1).bit_length())
    low, high = format.storage_range
    if not (
        isinstance(storage, IntegerType)
        and format.bits <= storage.width <= container
        and format.signed == (storage.signedness != "u")
    ):
        yield f"the type {storage}", f"is {'i' if format.signed else 'ui'}{format.bits}"
    elif encoding.extremes and not low <= encoding.extremes[0] <= encoding.extremes[1] <= high:
        is_reduced = format.limit is not None and high < (1 << format.bits - 1) - 1
        why = ", beyond which the kernel can saturate" if is_reduced else ""
        yield "integers from {} to {}".format(*encoding.extremes), f"allows {low} to {high}{why}"


def _parameter_faults(encoding: Encoding, format: Format) -> Iterator[tuple[str, str]]:
    source = "range" if format.is_derived else format.scale_from
    if encoding.scale_from != source:
        yield _SCALE_SOURCES[encoding.scale_from], f"has {_SCALE_SOURCES[source]}"
    scale, zero_point = encoding.scale, encoding.zero_point
    if scale is not None and not np.isfinite(scale).all():
        yield "a scale that is not finite", "needs a finite one"
    elif scale is not None and format.scale and not _close(scale, np.array(format.scale)):
        yield f"the scale {_show(scale)}", f"fixes it at {format.scale:g}"
    is_fixed = format.scale or format.symmetric or format.weights or format.is_derived
    if (
        is_fixed
        and not format.zero_points
        and zero_point is not None
        and (zero_point != format.zero_point).any()
    ):
        wrong = zero_point[zero_point != format.zero_point].flat[0]
        yield f"the zero point {wrong}", f"fixes it at {format.zero_point}"


def _granularity_faults(
    encoding: Encoding, format: Format, operator: Operator
) -> Iterator[tuple[str, str]]:
    """One scale for a whole tensor is a special case of one for each channel."""
    if format.is_derived:
        return
    found = f"scales along axis {encoding.axis}"
    if encoding.block_size != format.block_size:
        found, wanted = (
            f"blocks of {size}" if size else "no blocks"
            for size in (encoding.block_size, format.block_size)
        )
        yield found, f"has {wanted}"
    elif encoding.axis is not None and format.granularity == "tensor":
        yield found, "has one scale for the whole tensor"
    elif encoding.axis is not None and format.granularity == "channel" and encoding.rank:
        axis = output_axis(operator.op, encoding.rank, operator.name)
        if axis not in (None, encoding.axis):
            yield found, f"has them along the output channels, axis {axis}"


def _bias_faults(bias: Encoding, format: Format, operator: Operator) -> Iterator[str]:
    if format.scale_from == "result":
        origin, factors = "the result's scale", [operator.results.get(0)]
    else:
        origin = "the input's scale times the weight's"
        factors = [operator.operands.get(0), operator.operands.get(1)]
    scales = [factor.scale for factor in factors if factor and factor.scale is not None]
    if bias.scale is None or len(scales) != len(factors):
        return
    expected = reduce(np.outer, (scale.astype(np.float64) for scale in scales))
    if not _close(bias.scale, expected):
        yield f"the bias has the scale {_show(bias.scale)}, but {origin} is {_show(expected)}"


def _coupling_faults(operator: Operator) -> Iterator[str]:
    tensors = [
        (f"{side} {index}", encoding.scale, encoding.zero_point)
        for side, encodings in (("operand", operator.operands), ("result", operator.results))
        for index, encoding in encodings.items()
        if encoding and encoding.scale is not None and encoding.zero_point is not None
    ]
    for role, scale, zero_point in tensors[1:]:
        first, first_scale, first_zero_point = tensors[0]
        if not (_close(scale, first_scale, 0) and _close(zero_point, first_zero_point, 0)):
            yield (
                f"{first} and {role} must share scale and zero point, but have "
                f"{_show(first_scale)}, {_show(first_zero_point)} and "
                f"{_show(scale)}, {_show(zero_point)}"
            )


def _close(first: Array, second: Array, tolerance: float = _SCALE_TOLERANCE) -> bool:
    first, second = (array.astype(np.float64).ravel() for array in (first, second))
    comparable = first.size == second.size or 1 in (first.size, second.size)
    return comparable and np.allclose(first, second, rtol=tolerance, atol=0)


def _show(array: Array) -> str:
    numbers = [f"{float(number):.7g}" for number in array.ravel()[:3]]
    return numbers[0] if array.size == 1 else f"[{', '.join(numbers)}{', ...' * (array.size > 3)}]"
