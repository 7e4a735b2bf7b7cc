"""Functions, and the symbols by which calls find them."""

from collections.abc import Container

from quantsat.ir.attributes import as_string, as_symbol, as_type
from quantsat.ir.core import FUNCTIONS, RETURNS, Block, Operation
from quantsat.ir.types import FunctionType


def function_name(function: Operation) -> str:
    return function.read("sym_name", as_string)


def is_public(function: Operation) -> bool:
    return function.attribute("sym_visibility") in (None, '"public"')


def signature(function: Operation) -> FunctionType:
    type = function.read("function_type", as_type)
    if not isinstance(type, FunctionType):
        raise function.error(f"needs a function type as 'function_type', not {type}")
    return type


def body(function: Operation) -> list[Block]:
    """The function's own blocks. A declaration has none."""
    return function.regions[0].blocks if function.regions else []


def terminators(op: Operation, names: Container[str]) -> list[Operation]:
    """The ops of these names that end the blocks of the op's first region."""
    return [block.last for block in body(op) if block.last and block.last.name in names]


def unknown_exit(function: Operation) -> Operation | None:
    """An op that is no return, yet leaves the function with values that may be its results."""
    ends = (block.last for block in body(function) if block.last)
    return next(
        (op for op in ends if op.operands and not (op.successors or op.name in RETURNS)), None
    )


class Symbols:
    """Resolves references to functions. It reads each block once, so add none while it lives."""

    def __init__(self) -> None:
        self._tables: dict[Block, dict[str, Operation]] = {}

    def callee(self, op: Operation) -> Operation:
        """The function that a call or a `func.constant` names, within the nearest module."""
        name = op.read("value" if op.name == "func.constant" else "callee", as_symbol)
        inner: Operation | None = op
        while inner is not None and inner.block and inner.name != "builtin.module":
            if function := self.functions(inner.block).get(name):
                return function
            inner = inner.parent
        raise op.error(f"refers to @{name}, which is no function of its module")

    def functions(self, block: Block) -> dict[str, Operation]:
        if block not in self._tables:
            table = self._tables[block] = {}
            for op in block:
                if op.name in FUNCTIONS and table.setdefault(function_name(op), op) is not op:
                    raise op.error(f"defines @{function_name(op)} a second time")
        return self._tables[block]
