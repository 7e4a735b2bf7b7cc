"""The in-memory IR: operations in blocks in regions, joined by values with use lists."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from quantsat.ir.errors import InputError, LimitError

if TYPE_CHECKING:
    from quantsat.ir.types import Type

T = TypeVar("T")

FUNCTIONS = frozenset({"func.func", "util.func"})
CALLS = frozenset({"func.call", "util.call"})
RETURNS = frozenset({"func.return", "util.return"})
CONSTANTS = frozenset({"arith.constant", "stablehlo.constant", "onnx.Constant", "tfl.pseudo_const"})

MAX_NESTING = 24
"""How deep regions may nest. Code may recurse over regions, but never along chains of ops."""

FEW_OPERANDS = 64
"""An op with more is wide: scanning its operands at each change would take quadratic time."""


class Value:
    """An op's result or a block's argument. A new value has no id until `name_values` runs."""

    __slots__ = ("id", "location", "owner", "type", "users")
    owner: Operation | Block

    def __init__(self, type: Type, id: str = "", location: str | None = None) -> None:
        self.type = type
        self.id = id
        self.location = location  # A block argument's own. A result's is that of its op.
        # How many operands of each user this is. A dict keeps order and forgets in constant time.
        self.users: dict[Operation, int] = {}

    def __repr__(self) -> str:
        return f"%{self.id}: {self.type}"

    @property
    def producer(self) -> Operation | None:
        return self.owner if isinstance(self.owner, Operation) else None

    @property
    def is_shared(self) -> bool:
        """Whether it has more than one use, even by one op."""
        return len(self.users) > 1 or sum(self.users.values()) > 1

    def uses(self) -> list[tuple[Operation, int]]:
        """Each user, with the position at which it takes this value."""
        return [(user, index) for user in self.users for index in user._positions_of(self)]

    def replace_uses(self, replacement: Value) -> None:
        users, self.users = self.users, {}
        gained = replacement.users
        for user, count in users.items():
            gained[user] = gained.get(user, 0) + count
            operands = user.operands
            if len(operands) > FEW_OPERANDS:
                for index in (positions := user._indexed()).pop(self):
                    operands[index] = replacement
                    positions[replacement].add(index)
            else:
                while count:
                    operands[operands.index(self)] = replacement
                    count -= 1


class Operation:
    """One op. Attributes and properties are text in MLIR's syntax; `attributes.py` reads them.

    Change `operands` only through `set_operand` and `set_operands`, which keep use lists right.
    """

    __slots__ = (
        "_positions",
        "attributes",
        "block",
        "line",
        "location",
        "name",
        "next",
        "operands",
        "previous",
        "properties",
        "regions",
        "results",
        "successors",
    )

    def __init__(
        self,
        name: str,
        operands: Iterable[Value] = (),
        results: Sequence[Value] = (),
        attributes: dict[str, str] | None = None,
        properties: dict[str, str] | None = None,
        regions: Sequence[Region] = (),
        successors: Sequence[Block] = (),
        location: str | None = None,
    ) -> None:
        self.name = name
        self.operands = list(operands)
        self.results = results
        self.attributes = attributes or {}
        self.properties = properties or {}
        self.regions = regions
        self.successors = successors
        self.location = location
        self.line = 0  # In the text that the op was read from, if any.
        self.block: Block | None = None
        self.previous: Operation | None = None
        self.next: Operation | None = None
        self._positions: defaultdict[Value, set[int]] | None = None
        for operand in self.operands:
            users = operand.users
            users[self] = users[self] + 1 if self in users else 1
        for result in results:
            result.owner = self
        for region in regions:
            region.owner = self

    def __repr__(self) -> str:
        return f"<{self.place}>"

    @property
    def result(self) -> Value:
        (only,) = self.results
        return only

    @property
    def parent(self) -> Operation | None:
        """The op whose region holds this one."""
        return self.block.region.owner if self.block and self.block.region else None

    @property
    def place(self) -> str:
        """Where a user finds this op: its location, or else its name and first result."""
        if self.location:
            return self.location
        result = f"%{self.results[0].id} = " if self.results and self.results[0].id else ""
        return f"{result}{self.name} (line {self.line})" if self.line else result + self.name

    def error(self, message: str) -> InputError:
        return InputError(f"'{self.name}' {message}", self.place)

    def check_depth(self, depth: int) -> None:
        """Refuse this op's regions if they lie `depth` deep and that is past the limit."""
        if depth > MAX_NESTING:
            message = f"'{self.name}' nests deeper than the limit of {MAX_NESTING} regions"
            raise LimitError(message, self.place)

    def attribute(self, name: str) -> str | None:
        """An attribute's text, from the properties or the attributes."""
        return self.properties.get(name, self.attributes.get(name))

    def read(self, name: str, reader: Callable[[str], T], default: T | None = None) -> T:
        """An attribute's value. With no default it is required. Errors point at this op."""
        text = self.attribute(name)
        if text is None:
            if default is None:
                raise self.error(f"needs the attribute '{name}'")
            return default
        try:
            return reader(text)
        except InputError as error:
            raise self.error(f"has a bad '{name}': {error.message}") from None

    def set_attribute(self, name: str, text: str) -> None:
        """Set an attribute in the map that already holds it, or else among the attributes."""
        (self.properties if name in self.properties else self.attributes)[name] = text

    def set_operand(self, index: int, value: Value) -> None:
        old = self.operands[index]
        if count := old.users[self] - 1:
            old.users[self] = count
        else:
            del old.users[self]
        if self._positions is not None:
            index %= len(self.operands)
            self._positions[old].remove(index)
            self._positions[value].add(index)
        self.operands[index] = value
        value.users[self] = value.users.get(self, 0) + 1

    def set_operands(self, values: Iterable[Value]) -> None:
        old, self.operands, self._positions = self.operands, list(values), None
        for operand in old:
            operand.users.pop(self, None)
        for operand in self.operands:
            operand.users[self] = operand.users.get(self, 0) + 1

    def insert_before(self, op: Operation) -> Operation:
        """Put the detached `op` just before this one, and return it."""
        assert self.block is not None
        return self.block._link(op, self.previous, self)

    def insert_after(self, op: Operation) -> Operation:
        """Put the detached `op` just after this one, and return it."""
        assert self.block is not None
        return self.block._link(op, self, self.next)

    def detach(self) -> Operation:
        """Take this op out of its block, with its operands and users intact."""
        assert self.block is not None
        if self.previous is not None:
            self.previous.next = self.next
        else:
            self.block.first = self.next
        if self.next is not None:
            self.next.previous = self.previous
        else:
            self.block.last = self.previous
        self.block = self.previous = self.next = None
        return self

    def erase(self) -> list[Operation]:
        """Remove this op and all that it holds. Returns the ops left with an unused result.

        An erased op has no block.
        """
        unused = []
        for region in self.regions:
            for block in region.blocks:
                for nested in block:
                    unused += nested.erase()
        for operand in self.operands:
            users = operand.users
            if users.pop(self, 0) and not users and isinstance(operand.owner, Operation):
                unused.append(operand.owner)
        self.operands = []
        self.detach()
        return unused

    def walk(self) -> Iterator[Operation]:
        """This op, then every op nested in it, in program order."""
        yield self
        for region in self.regions:
            for block in region.blocks:
                yield from block.walk()

    def _positions_of(self, value: Value) -> list[int]:
        if len(self.operands) > FEW_OPERANDS:
            return sorted(self._indexed()[value])
        return [index for index, operand in enumerate(self.operands) if operand is value]

    def _indexed(self) -> defaultdict[Value, set[int]]:
        if self._positions is None:
            self._positions = defaultdict(set)
            for index, operand in enumerate(self.operands):
                self._positions[operand].add(index)
        return self._positions


class Block:
    """A list of ops, linked so that inserting and erasing take constant time."""

    __slots__ = ("arguments", "first", "label", "last", "region")

    def __init__(
        self, arguments: Iterable[Value] = (), ops: Iterable[Operation] = (), label: str = ""
    ) -> None:
        self.label = label
        self.arguments = list(arguments)
        self.region: Region | None = None
        self.first: Operation | None = None
        self.last: Operation | None = None
        for argument in self.arguments:
            argument.owner = self
        for op in ops:
            self.append(op)

    def __iter__(self) -> Iterator[Operation]:
        """The ops in order. The caller may erase or move the current one, but not the next."""
        op = self.first
        while op is not None:
            following = op.next
            yield op
            op = following

    def append(self, op: Operation) -> Operation:
        return self._link(op, self.last, None)

    def prepend(self, op: Operation) -> Operation:
        return self._link(op, None, self.first)

    def walk(self) -> Iterator[Operation]:
        """Every op at any depth, in program order."""
        for op in self:
            if op.regions:
                yield from op.walk()
            else:
                yield op

    def _link(self, op: Operation, before: Operation | None, after: Operation | None) -> Operation:
        op.block, op.previous, op.next = self, before, after
        if before is not None:
            before.next = op
        else:
            self.first = op
        if after is not None:
            after.previous = op
        else:
            self.last = op
        return op


class Region:
    """Blocks that belong to one op. The first is the entry."""

    __slots__ = ("blocks", "owner")

    def __init__(self, blocks: Iterable[Block] = ()) -> None:
        self.blocks = list(blocks)
        self.owner: Operation | None = None
        for block in self.blocks:
            block.region = self


@dataclass(frozen=True)
class Resource:
    """The bytes behind `dense_resource<name>`: row-major, little-endian, possibly file-mapped."""

    data: bytes | memoryview
    alignment: int = 1


@dataclass
class Module:
    """A whole program: its top-level ops and the large tensors that they name."""

    body: Block = field(default_factory=Block)
    resources: dict[str, Resource] = field(default_factory=dict)

    def walk(self) -> Iterator[Operation]:
        return self.body.walk()

    def functions(self) -> list[Operation]:
        """Every function, in nested modules too."""
        return [op for op in self.walk() if op.name in FUNCTIONS]
