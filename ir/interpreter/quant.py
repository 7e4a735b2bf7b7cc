"""The `quant` and `fxpmath` dialects. An op on quantized values rounds once, at its result."""

from collections.abc import Callable
from typing import Any

import numpy as np

from quantsat.ir.attributes import as_float
from quantsat.ir.core import Operation
from quantsat.ir.dialects.elementwise import QUANT_HINTS
from quantsat.ir.interpreter.machine import Frame, implements
from quantsat.ir.interpreter.numbers import expressed, expressed_operands, fit, stored
from quantsat.ir.tensors import Array

_REAL_OPS: dict[str, Callable[..., Any]] = {
    "fxpmath.real_add_ew": np.add,
    "fxpmath.real_sub_ew": np.subtract,
    "fxpmath.real_mul_ew": np.multiply,
    "fxpmath.real_div_ew": np.divide,
    "fxpmath.real_matmul": np.matmul,
    "fxpmath.real_matmul_bias": lambda a, b, bias: a @ b + bias,
}


@implements("quant.qcast", "quant.dcast", *QUANT_HINTS)
def _keep_real_value(_: Frame, op: Operation, value: Array) -> Array:
    return stored(expressed(value, op.operands[0].type), op.result.type)


@implements("quant.scast")
def _keep_bits(_: Frame, op: Operation, value: Array) -> Array:
    return fit(value, op.result.type)


@implements(*_REAL_OPS)
def _real(_: Frame, op: Operation, *operands: Array) -> Array:
    result = _REAL_OPS[op.name](*expressed_operands(op, operands))
    low, high = op.read("clamp_min", as_float, -np.inf), op.read("clamp_max", as_float, np.inf)
    return stored(np.clip(result, low, high), op.result.type)
