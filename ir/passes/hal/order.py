"""Which of two ops comes first in a block, in constant time on average while the block changes."""

from quantsat.ir.core import Block, Operation


class Order:
    def __init__(self) -> None:
        self._numbers: dict[Block | None, dict[Operation, float]] = {}

    def precedes(self, first: Operation, second: Operation) -> bool:
        """Both are in the same block."""
        numbers = self._numbers.setdefault(first.block, {})
        for op in first, second:
            if op not in numbers:
                _number_around(op, numbers)
        return numbers[first] < numbers[second]

    def forget(self, op: Operation) -> None:
        """Say that an op has just been put in a new place."""
        if numbers := self._numbers.get(op.block):
            numbers.pop(op, None)


def _number_around(op: Operation, numbers: dict[Operation, float]) -> None:
    """Spread the run of ops without a number that holds `op` between its two neighbours."""
    while op.previous and op.previous not in numbers:
        op = op.previous
    run, after = [op], op.next
    while after and after not in numbers:
        run.append(after)
        after = after.next
    low = numbers[op.previous] if op.previous else (numbers[after] if after else 0) - len(run) - 1
    step = (numbers[after] - low) / (len(run) + 1) if after else 1
    if step < 2**-20:  # The gap has been halved so often that floats would soon run out.
        numbers.clear()
        _number_around(op, numbers)
    else:
        numbers.update((each, low + step * count) for count, each in enumerate(run, 1))
