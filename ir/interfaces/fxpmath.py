"""The interfaces of `fxpmath` ops."""

import math
from collections.abc import Callable

from quantsat.ir.core import Operation, Value
from quantsat.ir.interfaces.kinds import Dialect, Shape, Work

_PRODUCTS = ("fxpmath.real_matmul", "fxpmath.real_matmul_bias")


class FxpMath(Dialect):
    def work(self, op: Operation, shape_of: Callable[[Value], Shape]) -> Work | None:
        if op.name not in _PRODUCTS:
            return None
        return Work(math.prod(shape_of(op.result)) * (shape_of(op.operands[0]) or (1,))[-1])
