"""Rules by the name of their op."""

from collections.abc import Callable

from quantsat.ir.core import Operation
from quantsat.ir.passes.index_maps.access import Access
from quantsat.ir.passes.index_maps.indexing import Indexing, Reads

Rule = Callable[[Indexing, Operation, int, Access], Reads]
"""What an op reads for one access to the result at a position.

It raises the op's error if the op is of a form that it does not cover.
"""
SingleRule = Callable[[Indexing, Operation, Access], Reads]

RULES: dict[str, Rule] = {}


def maps_each_result(*op_names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(op_names, rule))
        return rule

    return register


def maps(*op_names: str, operands: int = 1) -> Callable[[SingleRule], SingleRule]:
    """For ops with one result, and at least so many operands."""

    def register(rule: SingleRule) -> SingleRule:
        @maps_each_result(*op_names)
        def checked(indexing: Indexing, op: Operation, _: int, access: Access) -> Reads:
            if len(op.results) != 1 or len(op.operands) < operands:
                raise op.error(f"needs 1 result and at least {operands} operands")
            return rule(indexing, op, access)

        return rule

    return register
