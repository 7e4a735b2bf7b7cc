"""Patterns for the ops that annotate tensors on their way into and out of a program."""

from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects.shapes import shape_of
from quantsat.ir.passes.hal.rewriter import HalRewriter, producer
from quantsat.ir.rewrite import Patterns
from quantsat.ir.types import INDEX

PATTERNS = Patterns[HalRewriter]()

TRANSIENTS = "hal.tensor.transients"
_STATE_DIMS = ("hal.tensor.alias", "hal.tensor.export", TRANSIENTS)


@PATTERNS.rewrites("hal.tensor.barrier")
def drop_repeated_tensors(op: Operation, rewriter: HalRewriter) -> bool:
    *sources, fence = op.operands
    if len(set(sources)) == len(sources):
        return False
    firsts: dict[Value, Value] = {}
    for source, result in zip(sources, op.results, strict=True):
        if (first := firsts.setdefault(source, result)) is not result:
            rewriter.replace_value(result, first)
    op.results = list(firsts.values())
    return rewriter.reset_operands(op, [*firsts, fence])


@PATTERNS.rewrites(TRANSIENTS)
def transients_of_transients(op: Operation, rewriter: HalRewriter) -> bool:
    """The outer op names the storage for all that produces the tensor, so the inner is moot."""
    if not (inner := producer(op.operands[0], TRANSIENTS)):
        return False
    if inner.attribute("affinity") != op.attribute("affinity"):
        return rewriter.decline(op, "the two have different affinities")
    return rewriter.set_operands(op, {0: inner.operands[0]})


@PATTERNS.rewrites("hal.tensor.import")
def import_dims_from_users(op: Operation, rewriter: HalRewriter) -> bool:
    """A user that always runs restates the tensor's dims, so a constant there is the dim."""
    tensor, integers = op.result, rewriter.integers
    # The users' constants are known only once the driver has been past them.
    if not (dims := _dims(op, tensor)) or rewriter.postpone(op):
        return False
    rewriter.watch(tensor, op)
    users = [user for user in tensor.users if user.name in _STATE_DIMS and user.block is op.block]
    statements = [stated for user in users if (stated := _dims(user, tensor))]
    edits = {}
    for axis, dim in enumerate(dims):
        sizes = {integers.get(stated[axis]) for stated in statements}
        if len(sizes) > 1:
            rewriter.decline(op, "its users do not agree on a dim")
        elif sizes and (size := sizes.pop()) is not None and dim not in integers:
            edits[1 + axis] = rewriter.constant(size, INDEX, op)
    return bool(edits) and rewriter.set_operands(op, edits)


def _dims(op: Operation, tensor: Value) -> list[Value]:
    """The tensor's dynamic dims, which follow the op's first operand. Empty if it lacks them."""
    count = (shape_of(tensor.type) or ()).count(None)
    dims = op.operands[1 : 1 + count]
    return dims if [dim.type for dim in dims] == [INDEX] * count else []
