"""For each op, the elements of its operands behind one element of a result."""

from quantsat.ir.core import Operation
from quantsat.ir.dialects.elementwise import is_elementwise
from quantsat.ir.dialects.shapes import is_unranked
from quantsat.ir.passes.index_maps.rules import (  # noqa: F401 (importing registers the rules)
    lookups,
    movement,
    reductions,
    slices,
)
from quantsat.ir.passes.index_maps.rules.elementwise import (
    any_element,
    broadcasting,
    same_element,
)
from quantsat.ir.passes.index_maps.rules.linalg import structured
from quantsat.ir.passes.index_maps.rules.registry import RULES, Rule
from quantsat.ir.types import ShapedType

__all__ = ["Rule", "any_element", "rule_for"]


def rule_for(op: Operation) -> Rule | None:
    """The op's exact rule, if it has one."""
    if not op.regions and not any(isinstance(each.type, ShapedType) for each in op.operands):
        return any_element  # A scalar or a handle can only be read whole.
    for value in *op.operands, *op.results:
        if is_unranked(value.type):
            return None
    if op.name in RULES:
        return RULES[op.name]
    if is_elementwise(op.name):
        return same_element
    if op.name.startswith("chlo.broadcast_"):
        return broadcasting
    return structured if op.name.startswith("linalg.") else None
