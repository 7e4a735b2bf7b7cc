"""How values travel across branches and calls."""

from collections.abc import Iterator

from quantsat.ir.core import CALLS, RETURNS, Module, Operation, Value
from quantsat.ir.dialects.control_flow import BRANCHES, edges
from quantsat.ir.dialects.functions import Symbols, body


def flows(module: Module) -> Iterator[tuple[Value, Value]]:
    """Each pair of a value that is passed and the value that receives it."""
    symbols = Symbols()
    first_calls: dict[Operation, Operation] = {}
    for op in module.walk():
        if op.name in BRANCHES:
            for successor, passed in edges(op):
                yield from zip(passed, successor.arguments, strict=True)
        elif op.name in CALLS and (blocks := body(callee := symbols.callee(op))):
            yield from zip(op.operands, blocks[0].arguments, strict=True)
            if (first := first_calls.setdefault(callee, op)) is not op:
                # The first call stands for all the returns, or pairs would grow as calls x returns.
                yield from zip(first.results, op.results, strict=True)
                continue
            for block in blocks:
                if block.last and block.last.name in RETURNS:
                    yield from zip(block.last.operands, op.results, strict=True)
