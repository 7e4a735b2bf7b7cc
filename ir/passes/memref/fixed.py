"""The boundaries that an unknown op shares. It cannot follow a change, so they keep their types."""

import re

from quantsat.ir.attributes import as_symbol
from quantsat.ir.core import CALLS, FUNCTIONS, Block, Operation
from quantsat.ir.dialects.control_flow import BRANCHES
from quantsat.ir.dialects.functions import function_name, signature, unknown_exit
from quantsat.ir.passes.memref.boxes import boxed_signature
from quantsat.ir.syntax import BARE_NAME, STRING

_KNOWN_REFERENCES = FUNCTIONS | CALLS | {"func.constant"}
_STRING_OR_SYMBOL = re.compile(rf"{STRING}|(@(?:{STRING}|{BARE_NAME}))")


def fixed_blocks(ops: list[Operation]) -> dict[Block, Operation]:
    """Each block that an unknown op branches to, with that op."""
    return {block: op for op in ops for block in op.successors if op.name not in BRANCHES}


def fixed_signatures(ops: list[Operation]) -> dict[Operation, str]:
    """Each function whose signature would change but must not, with the reason."""
    names, reasons = _fixed_names(ops), {}
    for function in ops:
        if function.name not in FUNCTIONS or (type := signature(function)) == boxed_signature(type):
            continue
        if user := names.get(function_name(function)):
            reasons[function] = f"the unknown '{user.name}' names it"
        elif type.results and (exit := unknown_exit(function)):
            reasons[function] = f"the unknown '{exit.name}' returns from it"
    return reasons


def _fixed_names(ops: list[Operation]) -> dict[str, Operation]:
    """Each symbol that an unknown op names, as an executable's export does, with that op."""
    return {
        as_symbol(symbol): op
        for op in ops
        if op.name not in _KNOWN_REFERENCES
        for text in (*op.properties.values(), *op.attributes.values())
        if "@" in text
        for symbol in _STRING_OR_SYMBOL.findall(text)
        if symbol
    }
