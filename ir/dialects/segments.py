"""Ops with several variadic operand lists give their lengths in `operandSegmentSizes`."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from quantsat.ir.attributes import as_ints, ints_attribute
from quantsat.ir.core import Operation, Value

SEGMENT_SIZES = "operandSegmentSizes"


def operand_groups(op: Operation, count: int | None = None) -> list[list[Value]]:
    sizes = op.read(SEGMENT_SIZES, as_ints)
    if count is not None and len(sizes) != count:
        raise op.error(f"needs {count} numbers in '{SEGMENT_SIZES}', not {len(sizes)}")
    if sum(sizes) != len(op.operands) or any(size < 0 for size in sizes):
        raise op.error(f"has {len(op.operands)} operands, which '{SEGMENT_SIZES}' does not split")
    return [op.operands[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]


def segment_sizes(groups: Sequence[Sequence[Value]]) -> str:
    return ints_attribute(map(len, groups), width=32)
