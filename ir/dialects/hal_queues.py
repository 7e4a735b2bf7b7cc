"""The fences of the ops that IREE's devices queue."""

from typing import NamedTuple

from quantsat.ir.core import Operation, Value


class QueueFences(NamedTuple):
    wait: Value
    signal: Value


def queue_fences(op: Operation) -> QueueFences | None:
    """Each queued op starts with a device, an affinity and these two. None for any other op."""
    fences = op.operands[2:4] if op.name.startswith("hal.device.queue.") else []
    return QueueFences(*fences) if [v.type.text for v in fences] == ["!hal.fence"] * 2 else None
