"""Rules for the StableHLO ops whose shapes the passes rely on."""

import math

from quantsat.ir.core import Operation
from quantsat.ir.dialects import stablehlo
from quantsat.ir.dialects.elementwise import STABLEHLO
from quantsat.ir.dialects.shapes import expect_shape, shape_of
from quantsat.ir.types import ShapedType
from quantsat.ir.verify.rules import ANY, INTEGERS, Kind, Rule, op_rule


def _elementwise(op: Operation) -> None:
    result = op.results[0].type
    for operand in op.operands:
        if operand.type is not result and shape_of(operand.type) != ():
            expect_shape(op, operand, shape_of(result))


def _reshape(op: Operation) -> None:
    source, target = op.operands[0].type, op.result.type
    if isinstance(source, ShapedType) and isinstance(target, ShapedType):
        before, after = source.static_shape, target.static_shape
        if before is not None and after is not None and math.prod(before) != math.prod(after):
            raise op.error(f"cannot turn {source} into {target}, which differs in size")


def _dynamic_slice(op: Operation) -> None:
    sizes = stablehlo.slice_sizes(op)
    if len(op.operands) != 1 + len(sizes):
        raise op.error(f"needs {len(sizes)} start indices, not {len(op.operands) - 1}")
    for start in op.operands[1:]:
        expect_shape(op, start, ())
    expect_shape(op, op.result, sizes)


def _shaped(
    operands: int, check: Rule, more_operands: Kind | None = None, more_results: Kind | None = None
) -> Rule:
    def if_ranked(op: Operation) -> None:
        if all(shape_of(value.type) is not None for value in (*op.operands, *op.results)):
            check(op)

    return op_rule(
        [ANY] * operands, [ANY], if_ranked, more_operands=more_operands, more_results=more_results
    )


RULES: dict[str, Rule] = {
    **{name: op_rule([ANY] * arity, [ANY], _elementwise) for name, arity in STABLEHLO.items()},
    "stablehlo.bitcast_convert": op_rule([ANY], [ANY]),
    "stablehlo.reshape": op_rule([ANY], [ANY], _reshape),
    "stablehlo.transpose": _shaped(1, stablehlo.permutation),
    "stablehlo.broadcast": _shaped(1, stablehlo.broadcast_dimensions),
    "stablehlo.broadcast_in_dim": _shaped(1, stablehlo.broadcast_dimensions),
    "stablehlo.reverse": _shaped(1, stablehlo.reversed_dimensions),
    "stablehlo.slice": _shaped(1, stablehlo.slices),
    "stablehlo.concatenate": _shaped(1, stablehlo.concatenated_dimension, ANY),
    "stablehlo.pad": _shaped(2, stablehlo.paddings),
    "stablehlo.gather": _shaped(2, stablehlo.gather),
    "stablehlo.dynamic_slice": _shaped(1, _dynamic_slice, INTEGERS),
    "stablehlo.reduce": _shaped(2, stablehlo.reduced_dimensions, ANY, ANY),
    "stablehlo.dot": _shaped(2, stablehlo.product),
    "stablehlo.dot_general": _shaped(2, stablehlo.product),
}
