"""The state that the HAL patterns share: known constants, and where each subspan really lies."""

from collections.abc import Hashable, Iterable

from quantsat.ir.attributes import int_attribute
from quantsat.ir.core import Block, Operation, Value
from quantsat.ir.passes.hal.effects import is_pure
from quantsat.ir.passes.hal.order import Order
from quantsat.ir.rewrite import Rewriter
from quantsat.ir.types import INDEX, IntegerType, Type

# The regions of any other op may be isolated, or be compiled on their own.
_SEE_OUTER_VALUES = frozenset(
    {"hal.device.switch", "scf.for", "scf.if", "scf.index_switch", "scf.while"}
)

Span = tuple[Value, Value | None, int]
"""A buffer that is no subspan, and an offset into it: the sum of a value, if any, and a number."""


class HalRewriter(Rewriter):
    def __init__(self, device_id: str | None) -> None:
        super().__init__(is_pure)
        self.device_id = device_id
        self.integers: dict[Value, int] = {}
        """The value of each integer constant that the driver has reached, read as signed."""
        self.spans: dict[Value, Span] = {}
        self.order = Order()
        self._hoisted: set[Operation] = set()
        self._pools: dict[Block, tuple[Block, dict[Hashable, Operation]]] = {}

    def insert(self, op: Operation, before: Operation) -> Operation:
        self.order.forget(super().insert(op, before))
        return op

    def branch_instead(self, exits: Iterable[Operation], target: Block) -> None:
        """Let each of these terminators pass its operands to a block."""
        for exit in exits:
            branch = Operation("cf.br", exit.operands, successors=[target], location=exit.location)
            self.insert(branch, exit)
            self.erase(exit)

    def pool(self, block: Block) -> tuple[Block, dict[Hashable, Operation]]:
        """The outermost entry block whose constants `block` may use, and all that share it."""
        if (found := self._pools.get(block)) is None:
            region = block.region
            if region and (holder := region.owner) and holder.name in _SEE_OUTER_VALUES:
                assert holder.block is not None
                found = self.pool(holder.block)
            elif region and block is not region.blocks[0]:
                found = self.pool(region.blocks[0])
            else:
                found = block, {}
            self._pools[block] = found
        return found

    def hoist(self, constant: Operation, entry: Block) -> None:
        """Put a constant where it dominates every op that shares `entry`."""
        if constant not in self._hoisted:
            self._hoisted.add(constant)
            if constant.block:
                self.note_edit(constant.block)
                constant.detach()
            self.order.forget(entry.prepend(constant))

    def constant(self, content: int | str, type: Type, user: Operation) -> Value:
        """The constant of this integer or attribute text for `user`, made if there is none."""
        assert user.block is not None
        entry, constants = self.pool(user.block)
        if isinstance(content, int):
            content = wrapped(content, type)
        constant = constants.get(key := (type.text, content))
        if constant is None or constant.block is None:
            value = Value(type)
            if isinstance(content, int):
                self.integers[value], content = content, int_attribute(content, type)
            constant = constants[key] = Operation(
                "arith.constant", (), [value], {"value": content}, location=user.location
            )
            self.note_unused(constant)
        self.hoist(constant, entry)
        return constant.results[0]

    def add(self, left: Value | None, right: Value, before: Operation) -> Value:
        if left is None:
            return right
        total = Operation("arith.addi", [left, right], [Value(INDEX)], location=before.location)
        return self.insert(total, before).results[0]


def wrapped(number: int, type: Type) -> int:
    width = type.width if isinstance(type, IntegerType) else 64
    if number.bit_length() < width:
        return number
    half = (1 << width) >> 1
    return (number + half) % (1 << width) - half


def producer(value: Value, name: str) -> Operation | None:
    """The op that yields `value`, if it has this name."""
    owner = value.owner
    return owner if isinstance(owner, Operation) and owner.name == name else None
