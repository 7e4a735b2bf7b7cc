"""How values reach each other apart from operands: round loops, and into regions."""

from collections.abc import Iterable

from quantsat.ir.core import Block, Operation, Value
from quantsat.ir.dialects.control_flow import BRANCHES, edges


def carried_by_loops(blocks: list[Block], needed: Iterable[Value]) -> list[Value]:
    """Each argument that a branch back sets, if a needed value depends on it.

    The blocks are in reverse postorder.
    """
    position = {block: index for index, block in enumerate(blocks)}
    sources: dict[Value, list[Value]] = {}
    carried = []
    for block in blocks:
        if (branch := block.last) and branch.name in BRANCHES:
            for target, passed in edges(branch):
                for argument, value in zip(target.arguments, passed, strict=True):
                    sources.setdefault(argument, []).append(value)
                    if position[target] <= position[block]:
                        carried.append(argument)
    pending = list(needed)
    live = set(pending)
    while pending:
        op = (value := pending.pop()).producer
        found = [*op.operands, *captured(op)] if op else sources.get(value, [])
        pending += set(found) - live
        live.update(found)
    return [argument for argument in carried if argument in live]


def captured(op: Operation) -> list[Value]:
    """The values from outside that the op's regions use."""
    found: dict[Value, None] = {}
    for nested in op.walk() if op.regions else ():
        for operand in nested.operands if nested is not op else ():
            block = operand.owner if isinstance(operand.owner, Block) else operand.owner.block
            if block and op.block and block.region is op.block.region:
                found[operand] = None
    return list(found)
