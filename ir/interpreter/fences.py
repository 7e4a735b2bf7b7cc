"""Fences and device queues. Queued work runs as soon as its wait fence is reached.

A null fence is None, and counts as reached.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from quantsat.ir.core import Operation
from quantsat.ir.dialects.hal_queues import queue_fences
from quantsat.ir.interpreter.hal import CommandBuffer
from quantsat.ir.interpreter.machine import Frame, implements
from quantsat.ir.interpreter.numbers import fit
from quantsat.ir.tensors import Array
from quantsat.ir.types import I32


@dataclass(eq=False)
class Fence:
    is_reached: bool = False
    waiting: list[Callable[[], None]] = field(default_factory=list)

    def signal(self) -> None:
        if self.is_reached:
            raise ValueError("the fence has been signaled before")
        self.is_reached = True
        while self.waiting:
            self.waiting.pop(0)()


def _after(fences: Sequence[Fence | None], action: Callable[[], None]) -> None:
    if pending := [fence for fence in fences if fence and not fence.is_reached]:
        pending[0].waiting.append(lambda: _after(pending, action))
    else:
        action()


def _not_null(fence: Fence | None) -> Fence:
    if fence is None:
        raise ValueError("the fence is null")
    return fence


@implements("util.null")
def _null(frame: Frame, op: Operation) -> list[None]:
    return [None]


@implements("hal.fence.create")
def _create(frame: Frame, op: Operation, *_: Any) -> Fence:
    return Fence()


@implements("hal.fence.join")
def _join(frame: Frame, op: Operation, *fences: Fence | None) -> Fence:
    _after(fences, (joined := Fence()).signal)
    return joined


@implements("hal.fence.signal")
def _signal(frame: Frame, op: Operation, fence: Fence | None) -> None:
    _not_null(fence).signal()


@implements("hal.fence.query")
def _query(frame: Frame, op: Operation, fence: Fence | None) -> Array:
    return _status([_not_null(fence)])


@implements("hal.fence.await")
def _await(frame: Frame, op: Operation, _timeout: Array, *fences: Fence | None) -> Array:
    """Nothing runs meanwhile, so a fence that is not reached yet times out."""
    return _status(fences)


def _status(fences: Sequence[Fence | None]) -> Array:
    return fit(any(fence and not fence.is_reached for fence in fences), I32)


@implements("hal.tensor.barrier")
def _tensor_barrier(frame: Frame, op: Operation, *values: Any) -> list[Array]:
    *tensors, fence = values
    if fence:
        fence.signal()
    return tensors


@implements("hal.device.queue.barrier", "hal.device.queue.execute", "hal.ex.submit_and_wait")
def _submit(frame: Frame, op: Operation, *values: Any) -> None:
    wait, signal = values[2:4] if queue_fences(op) else (None, None)

    def run() -> None:
        for value in values:
            if isinstance(value, CommandBuffer):
                value.run()
        if signal:
            signal.signal()

    _after([wait], run)
