"""Constants, and the `arith` and `math` dialects."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from quantsat.ir.attributes import as_int
from quantsat.ir.core import CONSTANTS, Operation
from quantsat.ir.interpreter.machine import Frame, implements
from quantsat.ir.interpreter.numbers import divide_toward_zero, fit, signed, unsigned
from quantsat.ir.tensors import Array, constant_value, numpy_dtype
from quantsat.ir.types import element_type

Function = Callable[..., Any]


def _divide_up(a: Array, b: Array) -> Any:
    return a // b + (a % b != 0)


_SAME_NAME = "acos asin atan atan2 cbrt ceil copysign cos cosh exp exp2 expm1 floor log log10 \
    log1p log2 sin sinh sqrt tan tanh trunc"
_ON_FLOATS: dict[str, Function] = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "arith.negf": np.negative,
    "arith.maximumf": np.maximum,
    "arith.minimumf": np.minimum,
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
    **{f"arith.{name}": np.asarray for name in ("extf", "truncf", "fptosi", "fptoui")},
    **{f"math.{name}": getattr(np, name) for name in _SAME_NAME.split()},
    "math.absf": np.abs,
    "math.erf": np.vectorize(math.erf, otypes=[float]),
    "math.fma": lambda a, b, c: a.astype(np.float64) * b + c,
    "math.powf": np.power,
    "math.roundeven": np.rint,
    "math.rsqrt": lambda x: 1 / np.sqrt(x),
}
_ON_SIGNED: dict[str, Function] = {
    "arith.addi": np.add,
    "arith.subi": np.subtract,
    "arith.muli": np.multiply,
    "arith.divsi": divide_toward_zero,
    "arith.ceildivsi": _divide_up,
    "arith.floordivsi": np.floor_divide,
    "arith.remsi": np.fmod,
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.shli": np.left_shift,
    "arith.shrsi": np.right_shift,
    "arith.maxsi": np.maximum,
    "arith.minsi": np.minimum,
    **{f"arith.{name}": np.asarray for name in ("extsi", "trunci", "sitofp", "index_cast")},
    "math.absi": np.abs,
}
_ON_UNSIGNED: dict[str, Function] = {
    "arith.divui": np.floor_divide,
    "arith.ceildivui": _divide_up,
    "arith.remui": np.mod,
    "arith.shrui": np.right_shift,
    "arith.maxui": np.maximum,
    "arith.minui": np.minimum,
    **{f"arith.{name}": np.asarray for name in ("extui", "uitofp", "index_castui")},
}

# By predicate number. Integers: eq, ne, four signed orders, then the same four unsigned.
_ORDERS = [np.less, np.less_equal, np.greater, np.greater_equal]
_INTEGER_PREDICATES = [np.equal, np.not_equal, *_ORDERS, *_ORDERS]
# Floats: false, seven that fail on NaN, six that hold on NaN, unordered, true.
_RELATIONS = ["=", ">", ">=", "<", "<=", "<>"]
_FLOAT_PREDICATES = ["", *_RELATIONS, "<=>", *(f"{each}?" for each in _RELATIONS), "?", "<=>?"]


@implements(*CONSTANTS)
def _constant(frame: Frame, op: Operation) -> Array:
    if (value := constant_value(op, frame.interpreter.module)) is None:
        raise op.error("has no value")
    return fit(value, op.result.type)


@implements(*_ON_FLOATS)
def _on_floats(_: Frame, op: Operation, *operands: Array) -> Array:
    return fit(_ON_FLOATS[op.name](*operands), op.result.type)


@implements(*_ON_SIGNED, *_ON_UNSIGNED)
def _on_integers(_: Frame, op: Operation, *operands: Array) -> Array:
    read, table = (signed, _ON_SIGNED) if op.name in _ON_SIGNED else (unsigned, _ON_UNSIGNED)
    numbers = [read(operand, op.operands[0].type) for operand in operands]
    return fit(table[op.name](*numbers), op.result.type)


@implements("arith.cmpi")
def _compare_integers(_: Frame, op: Operation, a: Array, b: Array) -> Array:
    predicate, type = op.read("predicate", as_int), op.operands[0].type
    read = signed if predicate < 6 else unsigned
    return np.asarray(_INTEGER_PREDICATES[predicate](read(a, type), read(b, type)))


@implements("arith.cmpf")
def _compare_floats(_: Frame, op: Operation, a: Array, b: Array) -> Array:
    outcome = np.select([a < b, a == b, a > b], ["<", "=", ">"], "?")
    return np.isin(outcome, list(_FLOAT_PREDICATES[op.read("predicate", as_int)]))


@implements("arith.select")
def _select(_: Frame, op: Operation, condition: Array, if_true: Any, if_false: Any) -> Any:
    if np.ndim(condition) == 0:  # The choices may be of any type, memrefs and functions included.
        return if_true if condition else if_false
    return np.where(condition, if_true, if_false)


@implements("arith.bitcast")
def _bitcast(_: Frame, op: Operation, value: Array) -> Array:
    return value.view(numpy_dtype(element_type(op.result.type)))
