"""Rules for dispatch regions."""

from quantsat.ir.core import Operation
from quantsat.ir.dialects import dispatch
from quantsat.ir.dialects.tensor import window
from quantsat.ir.types import TensorType
from quantsat.ir.verify.rules import (
    ANY,
    TENSOR,
    Rule,
    check_yields,
    expect_types,
    one_region,
    op_rule,
)


def _legacy_region(op: Operation) -> None:
    check_yields(op, "iree.return", [result.type for result in op.results])
    types = [operand.type for operand in op.operands[1:]]
    expect_types(op, "block arguments", op.regions[0].blocks[0].arguments, types)


def _workgroups(op: Operation) -> None:
    _has_body(op)
    operands, inside = dispatch.workgroups(op), op.regions[0].blocks[0].arguments
    if len(inside) < len(operands.arguments):
        raise op.error("needs a block argument for each of its arguments")
    for outer, inner in zip(operands.arguments, inside, strict=False):
        if not isinstance(outer.type, TensorType):
            expect_types(op, "a block argument", [inner], [outer.type])


def _has_body(op: Operation) -> None:
    if not op.regions or not op.regions[0].blocks:
        raise op.error("needs a body")


RULES: dict[str, Rule] = {
    dispatch.LEGACY_REGION: op_rule(
        [ANY], [], one_region, _legacy_region, more_operands=ANY, more_results=ANY
    ),
    dispatch.WORKGROUPS: _workgroups,
    dispatch.REGION: _has_body,
    **dict.fromkeys(dispatch.LOADS, op_rule([ANY], [TENSOR], window, more_operands=ANY)),
}
