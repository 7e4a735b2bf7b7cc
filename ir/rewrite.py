"""The worklist driver: applies patterns until none matches, and removes the ops left dead."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, Self, TypeVar

from quantsat.ir.core import FEW_OPERANDS, Block, Module, Operation, Region, Value
from quantsat.ir.dialects.control_flow import definition_order

DEAD_OP = "remove_dead_op"

RewriterT = TypeVar("RewriterT", bound="Rewriter")

Pattern = Callable[[Operation, RewriterT], bool]
"""Says whether it changed anything. It edits only through the rewriter.

It may look at its op, at what that holds, and at its operands' producers and their operands: the
driver comes back to the op when any of those changes. To look at a value's users, it must `watch`.
"""


class Patterns(Generic[RewriterT]):
    """Patterns by the name of their op, in the order in which to try them. `+` joins two sets."""

    def __init__(self, entries: Iterable[tuple[str, Pattern[RewriterT]]] = ()) -> None:
        self._entries = list(entries)

    def __add__(self, other: "Patterns[RewriterT]") -> "Patterns[RewriterT]":
        return Patterns(self._entries + other._entries)

    def rewrites(self, *op_names: str) -> Callable[[Pattern[RewriterT]], Pattern[RewriterT]]:
        def register(pattern: Pattern[RewriterT]) -> Pattern[RewriterT]:
            self._entries += [(name, pattern) for name in op_names]
            return pattern

        return register

    def by_op_name(self) -> dict[str, list[Pattern[RewriterT]]]:
        table: dict[str, list[Pattern[RewriterT]]] = {}
        for name, pattern in self._entries:
            table.setdefault(name, []).append(pattern)
        return table


class Rewriter:
    """One run of the driver. A pass whose patterns share state keeps it in a subclass."""

    def __init__(self, is_pure: Callable[[Operation], bool]) -> None:
        self.applied: dict[str, int] = defaultdict(int)
        """How often each pattern matched, by its name."""
        self._is_pure = is_pure
        self._patterns: Mapping[str, Sequence[Pattern[Any]]] = {}
        # These dicts are ordered sets: only their keys count.
        self._pending: dict[Operation, None] = {}
        self._changed: dict[Operation, object] = {}
        self._wide: dict[Operation, None] = {}
        self._postponed: set[Operation] = set()
        self._waiting: list[Operation] = []
        self._maybe_dead: list[Operation] = []
        self._edited: dict[Block | None, None] = {}
        self._declined: dict[Operation, str] = {}
        self._watchers: dict[Value, dict[Operation, None]] = {}

    def run(self, module: Module, patterns: Patterns[Self]) -> None:
        self._patterns = patterns.by_op_name()
        self._seed(module.body)
        self._apply_patterns(is_sweep=True)
        self._remove_dead_ops()
        while True:
            self._refill()
            # These wait for a lull, or each round of a long chain would pay for them again:
            # a pattern may yet use a dead op, and wide ops and holders are slow to look at.
            if not self._pending:
                self._pending, self._wide = self._wide, {}
            if not self._pending:
                self._remove_dead_ops()
                if not self._edited:
                    return
                self._revisit_holders()
            self._apply_patterns()

    def declined(self) -> list[tuple[Operation, str]]:
        """The remaining ops that a pattern came close to rewriting, and why it did not."""
        return [(op, reason) for op, reason in self._declined.items() if op.block]

    def decline(self, op: Operation, reason: str) -> bool:
        self._declined[op] = reason
        return False

    def postpone(self, op: Operation) -> bool:
        """True the first time: the op is tried again later, after any op that is postponed next."""
        if op in self._postponed:
            return False
        self._postponed.add(op)
        self._waiting.append(op)
        return True

    def watch(self, value: Value, op: Operation) -> None:
        """Try the op again the next time that a user of the value changes or goes."""
        self._watchers.setdefault(value, {})[op] = None

    def insert(self, op: Operation, before: Operation) -> Operation:
        """Put a new op, or one that has been detached, in front of another."""
        before.insert_before(op)
        self._edited[op.block] = None
        self._maybe_dead.append(op)
        if op.name in self._patterns:
            self._pending[op] = None
        return op

    def set_operands(self, op: Operation, values: Mapping[int, Value]) -> bool:
        """Change the operands at these positions."""
        for index, value in values.items():
            old = op.operands[index]
            op.set_operand(index, value)
            self._release(old)
        return self.changed(op)

    def reset_operands(self, op: Operation, values: Iterable[Value]) -> bool:
        """Change all operands, and perhaps their number."""
        previous = op.operands
        op.set_operands(values)
        for old in previous:
            self._release(old)
        return self.changed(op)

    def replace_value(self, value: Value, replacement: Value) -> None:
        self._changed.update(value.users)
        value.replace_uses(replacement)
        self._release(value)

    def replace(self, op: Operation, values: Sequence[Value]) -> bool:
        """Give the op's users these values instead, and erase it."""
        assert len(values) == len(op.results)
        for index, result in enumerate(op.results):
            self._changed.update(result.users)
            result.replace_uses(values[index])
        return self.erase(op)

    def erase(self, op: Operation) -> bool:
        if self._watchers:
            for each in op.walk():
                self._wake([*each.operands, *each.results])
        self._edited[op.block] = None
        self._maybe_dead += op.erase()
        return True

    def discard(self, region: Region) -> None:
        """Erase all that a region holds."""
        for block in region.blocks:
            for op in block:
                self.erase(op)

    def changed(self, op: Operation) -> bool:
        """Note an edit in place, so that the op and its users are looked at again."""
        self._changed[op] = None
        return True

    def note_edit(self, block: Block) -> None:
        """Say that ops have left or entered a block, so that its holders are looked at again."""
        self._edited[block] = None

    def note_unused(self, op: Operation) -> None:
        """Say that an op may end up with no users."""
        self._maybe_dead.append(op)

    def _release(self, value: Value) -> None:
        """Note that a value has lost a user."""
        if not value.users and isinstance(value.owner, Operation):
            self._maybe_dead.append(value.owner)
        if value in self._watchers:
            self._wake([value])

    def _wake(self, values: Iterable[Value]) -> None:
        for value in values:
            for op in self._watchers.pop(value, ()):
                self._queue(op)

    def _seed(self, block: Block) -> None:
        """Queue definitions ahead of their uses, so that a chain folds in one sweep."""
        for op in block:
            if op.name in self._patterns:
                self._pending[op] = None
            if not (op.results and op.results[0].users):
                self._maybe_dead.append(op)
            for region in op.regions:
                for nested in definition_order(region):
                    self._seed(nested)

    def _apply_patterns(self, is_sweep: bool = False) -> None:
        patterns, changed, declined = self._patterns, self._changed, self._declined
        batch, self._pending = self._pending, {}
        for op in batch:
            if op.block is None:
                continue
            # The sweep is at the op now and gets to its users later, so neither need come again.
            if is_sweep and op in changed:
                del changed[op]
                self._edited[op.block] = None
            if declined:
                declined.pop(op, None)
            for pattern in patterns[op.name]:
                if pattern(op, self):
                    self.applied[pattern.__name__] += 1
                    break

    def _refill(self) -> None:
        """Queue the changed ops and their users, and then the postponed ops."""
        for op in self._changed:
            if op.block is None:
                continue
            self._edited[op.block] = None
            self._queue(op)
            if self._watchers and len(op.operands) <= FEW_OPERANDS:
                self._wake(op.operands)
            for result in op.results:
                for user in result.users:
                    self._queue(user)
        self._changed.clear()
        while self._waiting:
            self._pending.pop(op := self._waiting.pop(), None)
            self._pending[op] = None

    def _queue(self, op: Operation) -> None:
        if op.name in self._patterns:
            (self._wide if len(op.operands) > FEW_OPERANDS else self._pending)[op] = None

    def _remove_dead_ops(self) -> None:
        maybe_dead = self._maybe_dead
        while maybe_dead:
            op = maybe_dead.pop()
            for result in op.results:
                if result.users:
                    break
            else:
                if op.block and self._is_pure(op):
                    self.erase(op)
                    self.applied[DEAD_OP] += 1

    def _revisit_holders(self) -> None:
        """Queue each op whose regions were edited, at any depth."""
        for block in self._edited:
            holder = block.region.owner if block and block.region else None
            while holder:
                self._maybe_dead.append(holder)
                if holder.name in self._patterns:
                    self._pending[holder] = None
                holder = holder.parent
        self._edited.clear()
