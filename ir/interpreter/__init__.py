"""A reference interpreter in numpy, to show that a pass keeps a program's meaning.

Scalars and tensors are arrays that nothing writes to, and a quantized one holds its stored
integers. A memref is an array that ops do write to. A function value is the function's op.
"""

from quantsat.ir.interpreter import (  # noqa: F401 (importing a dialect registers its ops)
    arith,
    control_flow,
    dispatch,
    executables,
    fences,
    hal,
    memref,
    quant,
    stablehlo,
)
from quantsat.ir.interpreter.machine import Frame, Interpreter, implements, run

__all__ = ["Frame", "Interpreter", "implements", "run"]
