"""How values travel across branches and calls."""

from collections.abc import Iterator

from quantsat.ir.attributes import as_string, as_symbol
from quantsat.ir.core import CALLS, RETURNS, Block, Module, Operation, Value


def flows(module: Module) -> Iterator[tuple[Value, Value]]:
    """Each pair of a value that is passed and the value that receives it."""
    functions = {
        (function.block, as_string(name)): function
        for function in module.functions()
        if (name := function.attribute("sym_name")) and function.regions[0].blocks
    }
    for op in module.walk():
        if op.successors:
            received = [argument for block in op.successors for argument in block.arguments]
            # A condition or a switch's flag comes first, then each successor's operands in turn.
            passed = op.operands[len(op.operands) - len(received) :]
            if op.name.startswith("cf."):
                yield from zip(passed, received, strict=True)
        elif op.name in CALLS and (callee := _callee(op, functions)):
            blocks = callee.regions[0].blocks
            yield from zip(op.operands, blocks[0].arguments, strict=False)
            for block in blocks:
                if block.last and block.last.name in RETURNS:
                    yield from zip(block.last.operands, op.results, strict=False)


def _callee(
    call: Operation, functions: dict[tuple[Block | None, str], Operation]
) -> Operation | None:
    reference = call.attribute("callee")
    scope = call.parent
    while reference and scope and "::" not in reference:
        if callee := functions.get((scope.block, as_symbol(reference))):
            return callee
        scope = scope.parent
    return None
