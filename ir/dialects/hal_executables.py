"""The constant blocks of an executable's variant. Each returns one value for each of its keys."""

from quantsat.ir.attributes import as_list
from quantsat.ir.core import Operation
from quantsat.ir.dialects.functions import body, terminators

CONSTANT_BLOCK = "hal.executable.constant.block"


def constant_blocks(variant: Operation) -> list[Operation]:
    return [op for block in body(variant)[:1] for op in block if op.name == CONSTANT_BLOCK]


def keys(op: Operation) -> list[str]:
    """Each as a string literal."""
    return op.read("keys", as_list)


def exits(op: Operation) -> list[Operation]:
    return terminators(op, ["hal.return"])
