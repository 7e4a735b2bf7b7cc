"""Which of the program's own memrefs can serve as boxes.

A box is never written once it is filled, and its receiver may keep it and pass it on for ever.
So a memref qualifies only if it was allocated here, stays here, and is not written after the load.
"""

from quantsat.ir.core import Block, Operation, Value
from quantsat.ir.passes.memref.boxes import box_type


def reusable_boxes(ops: list[Operation]) -> dict[Value, Value]:
    """Each value that was read from such a memref, with the memref. `ops` is in program order."""
    boxes = {}
    position: dict[Operation, int] = {}
    for allocation in ops:
        if allocation.name != "memref.alloc" or allocation.operands or allocation.block is None:
            continue
        memref, block = allocation.result, allocation.block
        stores = [user for user in memref.users if not _only_reads(user)]
        if not all(_fills(store, memref, block) for store in stores):
            continue
        position = position or {op: index for index, op in enumerate(ops)}
        filled = max((position[store] for store in stores), default=0)
        for read in memref.users:
            # A read outside the block runs only after all of the block has.
            if _only_reads(read) and (position[read] > filled or not _is_within(read, block)):
                type = box_type(read.result.type)
                if type == memref.type and type.shape == ():
                    boxes[read.result] = memref
    return boxes


def _only_reads(op: Operation) -> bool:
    if op.name == "bufferization.to_tensor":
        return op.attribute("writable") is None  # Or bufferization may compute in its memory.
    return op.name == "memref.load"


def _fills(op: Operation, memref: Value, block: Block) -> bool:
    return op.name == "memref.store" and op.block is block and op.operands[0] is not memref


def _is_within(op: Operation | None, block: Block) -> bool:
    while op is not None and op.block is not block:
        op = op.parent
    return op is not None
