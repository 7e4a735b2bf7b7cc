"""Where a tensor can share its box's memory. Everywhere else it is copied."""

from collections import Counter
from collections.abc import Mapping

from quantsat.ir.core import CALLS, CONSTANTS, FUNCTIONS, RETURNS, Block, Operation, Value
from quantsat.ir.dialects.functions import body
from quantsat.ir.types import MemRefType, TensorType


def functions_with_other_memory(ops: list[Operation]) -> set[Operation | None]:
    """The functions that call, or have memrefs of their own, before any is converted."""
    return {
        _function_of(op)
        for op in ops
        if op.name in CALLS
        or op.name == "func.call_indirect"
        or any(isinstance(operand.type, MemRefType) for operand in op.operands)
    }


def exposed_arguments(ops: list[Operation]) -> set[Value]:
    """Those whose box the function might write to, as it may be one of its memref arguments too."""
    entries = [blocks[0] for op in ops if op.name in FUNCTIONS and (blocks := body(op))]
    return {
        argument
        for entry in entries
        if any(map(_may_be_written, entry.arguments))
        for argument in entry.arguments
    }


def exclusive(boxes: Mapping[Value, Value], excluded: set[Operation | None]) -> set[Value]:
    """Of the values to unbox, the tensors that are their function's only way to any memory."""
    homes = {
        value: memref.owner
        for value, memref in boxes.items()
        if isinstance(value.type, TensorType) and isinstance(memref.owner, Block)
    }
    regions = Counter(block.region for block in homes.values())
    return {
        value
        for value, block in homes.items()
        if (region := block.region)
        and regions[region] == 1
        and block is region.blocks[0]
        and region.owner not in excluded
    }


def may_be_overwritten(tensor: Value, receiver: Operation) -> bool:
    """Bufferization reuses memory after a tensor's last use, even if its box is kept."""
    producer = tensor.producer
    return receiver.name not in RETURNS and not (producer and producer.name in CONSTANTS)


def _may_be_written(value: Value) -> bool:
    return isinstance(value.type, MemRefType) and any(
        op.name != "memref.load" for op in value.users
    )


def _function_of(op: Operation | None) -> Operation | None:
    while op is not None and op.name not in FUNCTIONS:
        op = op.parent
    return op
