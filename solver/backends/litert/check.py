"""Checking any quantized `.tflite` model against a target's rules."""

from collections.abc import Iterator

import numpy as np

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.interfaces.tfl import BATCH_MATMUL, CONV, DENSE, DEPTHWISE, GATHER
from quantsat.ir.tensors import known_value
from quantsat.ir.types import FloatType, IntegerType, QuantizedType, element_type
from quantsat.solver.check.operators import Encoding, Operator
from quantsat.solver.check.report import CheckReport
from quantsat.solver.check.rules import check_operators
from quantsat.solver.targets import Target

_CONVERSIONS = ("tfl.quantize", "tfl.dequantize", "tfl.densify")
_BY_ROW = Encoding(IntegerType(8), scale_from="runtime-rows")


def check_module(module: Module, target: Target) -> CheckReport:
    return check_operators(list(_operators(module)), target)


def _operators(module: Module) -> Iterator[Operator]:
    """Every op that computes on real numbers."""
    for op in module.walk():
        if op.name not in _CONVERSIONS and op.results and any(map(_is_real, op.operands)):
            yield _operator(op, module)


def _operator(op: Operation, module: Module) -> Operator:
    is_lookup = op.name == "tfl.embedding_lookup"
    operands, results = (
        {at: _encoding(value, module) for at, value in enumerate(values) if _is_real(value)}
        for values in (op.operands[::-1] if is_lookup else op.operands, op.results)
    )
    if (
        op.name in (BATCH_MATMUL, CONV, DENSE, DEPTHWISE)
        and operands.get(1)
        and not operands.get(0)
    ):
        operands[0] = _BY_ROW
    is_integer = any([*operands.values(), *results.values()])
    return Operator(op, GATHER if is_lookup else op.name, operands, results, is_integer)


def _is_real(value: Value) -> bool:
    return isinstance(element_type(value.type), FloatType | QuantizedType)


def _encoding(value: Value, module: Module) -> Encoding | None:
    if not isinstance(type := element_type(value.type), QuantizedType):
        return None
    array = known_value(value, module)
    return Encoding(
        IntegerType(type.storage.width, "" if type.signed else "u"),
        np.array(type.scales),
        np.array(type.zero_points),
        type.axis,
        dict(type.blocks).get(1),
        is_constant=array is not None,
        extremes=(int(array.min()), int(array.max())) if array is not None and array.size else None,
        rank=None if array is None else array.ndim,
    )
