"""The verifier. Every op must be well placed; an op that has rules must also meet them."""

from quantsat.ir.core import Module
from quantsat.ir.verify import arith, dispatch, functions, hal, memref, quant, stablehlo
from quantsat.ir.verify.structure import Verifier

_RULES = (
    arith.RULES
    | dispatch.RULES
    | functions.RULES
    | hal.RULES
    | memref.RULES
    | quant.RULES
    | stablehlo.RULES
)


def verify(module: Module) -> None:
    """Raise an `InputError` that names the first invalid op, if there is one."""
    Verifier(_RULES).check(module)
