"""The values that leave a function other than by being returned."""

from collections.abc import Sequence

from quantsat.ir.core import CALLS, Operation, Value
from quantsat.ir.dialects.dispatch import WORKGROUPS
from quantsat.ir.passes.index_maps.calls import Summaries
from quantsat.ir.passes.index_maps.flow import captured
from quantsat.ir.passes.index_maps.kinds import is_data

_YIELD_AND_WRITE = frozenset({"func.call_indirect", "hal.tensor.alias"})


def escaping(op: Operation, summaries: Summaries) -> list[Value]:
    """The tensors and scalars that an op hands to memory, to a handle or to unknown code."""
    values = _handed_over(op, summaries)
    if op.regions and (values or _holds_escape(op, summaries)):
        values = [*op.operands, *captured(op)]
    return list(filter(is_data, values)) if values else []


def _handed_over(op: Operation, summaries: Summaries) -> Sequence[Value]:
    if op.name in CALLS:
        summary = summaries[op]
        return [op.operands[each] for each in summary.escaping] if summary else op.operands
    if not op.results or op.name in _YIELD_AND_WRITE or op.attribute("has_side_effect") == "true":
        return op.operands
    for result in op.results:
        if not is_data(result):
            return op.operands
    return ()


def _holds_escape(op: Operation, summaries: Summaries) -> bool:
    if op.name == WORKGROUPS:
        return False  # What its body stores are its results.
    # A terminator only passes values on within the op.
    return any(
        any(map(is_data, _handed_over(nested, summaries))) or _holds_escape(nested, summaries)
        for region in op.regions
        for block in region.blocks
        for nested in block
        if nested is not block.last
    )
