"""Adding a side branch's result to that of the op that it relieves."""

from quantsat.ir.core import Operation, Value
from quantsat.ir.formats.onnx.types import UNKNOWN
from quantsat.solver.read.branches import mark_as_branch

BRANCH, JOINED = "/branch", "/joined"
"""What the names of the new nodes end in."""


def branch_op(
    beside: Operation, name: str, *operands: Value, suffix: str = BRANCH, **attributes: str
) -> Operation:
    location = beside.location and beside.location + suffix
    op = Operation(name, operands, [Value(UNKNOWN)], attributes, location=location)
    mark_as_branch(op)
    return op


def join(op: Operation, branch: Value) -> None:
    uses = op.result.uses()
    total = op.insert_after(branch_op(op, "onnx.Add", op.result, branch, suffix=JOINED)).result
    total.type = op.result.type
    for user, position in uses:
        user.set_operand(position, total)
