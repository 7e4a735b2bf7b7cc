"""What holds for ops of any dialect: dominance, isolation, terminators and symbols."""

from collections.abc import Mapping

from quantsat.ir.core import CALLS, FUNCTIONS, Block, Module, Operation, Region, Value
from quantsat.ir.dialects.control_flow import TERMINATORS, definition_order
from quantsat.ir.dialects.dispatch import WORKGROUPS
from quantsat.ir.dialects.dominance import dominator_tree
from quantsat.ir.dialects.functions import Symbols
from quantsat.ir.dialects.hal_executables import CONSTANT_BLOCK
from quantsat.ir.verify.functions import check_reference
from quantsat.ir.verify.rules import Rule

_ISOLATED = FUNCTIONS | {"builtin.module", "util.initializer", WORKGROUPS, CONSTANT_BLOCK}
_REFERENCES = CALLS | {"func.constant"}


class Verifier:
    """One walk, which keeps the set of values that dominate the op at hand."""

    def __init__(self, rules: Mapping[str, Rule]) -> None:
        self._rules = rules
        self._symbols = Symbols()

    def check(self, module: Module) -> None:
        self._block(module.body, set(), 0)

    def _block(self, block: Block, visible: set[Value], depth: int) -> None:
        """Check a block, and leave its values in `visible`."""
        rules = self._rules
        visible.update(block.arguments)
        for op in block:
            name = op.name
            if not visible.issuperset(op.operands):
                hidden = next(value for value in op.operands if value not in visible)
                raise op.error(f"uses '{hidden.id}' where its definition does not dominate")
            if op.successors or name in TERMINATORS:
                _check_terminator(op, block)
            if name in rules:
                rules[name](op)
            if name in _REFERENCES:
                check_reference(op, self._symbols.callee(op))
            elif name in FUNCTIONS:
                self._symbols.functions(block)
            if op.regions:
                self._regions(op, visible, depth + 1)
            visible.update(op.results)

    def _regions(self, op: Operation, visible: set[Value], depth: int) -> None:
        op.check_depth(depth)
        isolated = op.name in _ISOLATED
        for region in op.regions:
            visible = set() if isolated else visible
            if len(region.blocks) > 1:
                self._graph(region, visible, depth)
            elif region.blocks:
                self._block(region.blocks[0], visible, depth)
            for block in () if isolated else region.blocks:
                visible.difference_update(_definitions(block))

    def _graph(self, region: Region, visible: set[Value], depth: int) -> None:
        tree = dominator_tree(region.blocks[0])
        stack = [(region.blocks[0], False)]
        while stack:
            block, leaving = stack.pop()
            if leaving:
                visible.difference_update(_definitions(block))
            else:
                self._block(block, visible, depth)
                stack += [(block, True), *((child, False) for child in reversed(tree[block]))]
        # Everything dominates a block that never runs. Only a cycle of definitions is wrong there.
        for block in definition_order(region) if len(tree) < len(region.blocks) else ():
            if block in tree:
                visible.update(_definitions(block))
            else:
                self._block(block, visible, depth)


def _definitions(block: Block) -> list[Value]:
    return block.arguments + [result for op in block for result in op.results]


def _check_terminator(op: Operation, block: Block) -> None:
    if op.next:
        raise op.error("must be the last op of its block")
    for successor in op.successors:
        if block.region is None or successor.region is not block.region:
            raise op.error("branches out of its region")
        if successor is block.region.blocks[0]:
            raise op.error("branches to the entry block")
