"""The sizes of an executable's interface bindings, which the binding op states."""

from quantsat.ir.core import Operation
from quantsat.ir.dialects.shapes import shape_of
from quantsat.ir.passes.hal.rewriter import HalRewriter, producer
from quantsat.ir.rewrite import Patterns
from quantsat.ir.types import INDEX

PATTERNS = Patterns[HalRewriter]()

MAX_CASTS = 8
"""How many casts a query looks through. Each query walks them anew."""

_KEEP_SIZES = ("memref.assume_alignment", "memref.cast")


@PATTERNS.rewrites("memref.dim", "tensor.dim")
def dim_of_binding(op: Operation, rewriter: HalRewriter) -> bool:
    if len(op.operands) != 2 or [result.type for result in op.results] != [INDEX]:
        return False
    binding, axis = _binding(op, rewriter), rewriter.integers.get(op.operands[1])
    if not binding or axis is None:
        return False
    shape = shape_of(binding.result.type) or ()
    if not 0 <= axis < len(shape):
        return rewriter.decline(op, "the binding has no such dimension")
    if (size := shape[axis]) is not None:
        return rewriter.replace(op, [rewriter.constant(size, INDEX, op)])
    # The dynamic sizes are the last operands.
    return rewriter.replace(op, [binding.operands[-shape[axis:].count(None)]])


def _binding(query: Operation, rewriter: HalRewriter) -> Operation | None:
    value = query.operands[0]
    for _ in range(MAX_CASTS):
        cast = value.producer
        if not (cast and cast.name in _KEEP_SIZES and cast.operands):
            break
        value = cast.operands[0]
        rewriter.watch(value, query)
    return producer(value, "hal.interface.binding.subspan")
