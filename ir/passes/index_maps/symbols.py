"""The symbols of one function's maps. Each is made once, and defined in the report."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from math import inf

from quantsat.ir.affine import Constraint, Expression, constant, map_text, symbol
from quantsat.ir.core import Value
from quantsat.ir.dialects.shapes import shape_of
from quantsat.ir.passes.index_maps.access import Access
from quantsat.ir.passes.index_maps.report import Symbol, SymbolKind

_SYMBOL = re.compile(r"s(\d+)")


@dataclass(slots=True)
class Definition:
    """A symbol as the report has it, with the parts that its text was made from."""

    symbol: Symbol
    source: Value | None = None
    """The value that it measures or is read from, if that is in the same function."""
    axis: int = 0
    parts: tuple[Expression, ...] = ()
    """The factors of a product, or the index at which data is read."""
    end: Expression | None = None

    @property
    def symbols(self) -> frozenset[int]:
        """The earlier symbols that it is defined by."""
        own = self.end.symbols if self.end else frozenset()
        return own.union(*[part.symbols for part in self.parts])


class SymbolTable:
    def __init__(self, function: str, definitions: list[Definition]) -> None:
        self.definitions = definitions
        """Those of all functions, by number."""
        self.function = function
        self._made: dict[Hashable, Expression] = {}

    def size(self, value: Value, axis: int) -> Expression:
        if (size := (shape_of(value.type) or ())[axis]) is not None:
            return constant(size)
        entry = self._entry("size", f"the size of dimension {axis} of %{value.id}", value=value.id)
        return self._define(Definition(entry, value, axis))

    def sizes(self, value: Value) -> tuple[Expression, ...]:
        """Empty for an unranked value, which can only be needed whole."""
        shape = enumerate(shape_of(value.type) or ())
        return tuple([self.size(value, axis) if n is None else constant(n) for axis, n in shape])

    def layout(self, value: Value, part: str) -> Expression:
        """A stride or offset that is known only at run time."""
        entry = self._entry("layout", f"{part} of %{value.id}", value=value.id)
        return self._define(Definition(entry), low=-inf)

    def product(self, first: Expression, second: Expression) -> Expression:
        product = first * second
        if not (first.terms and second.terms):
            return product
        entry = self._entry("product", "the product", definition=map_text(0, [product]))
        return self._define(Definition(entry, parts=(first, second)))

    def every(self, description: str, size: Expression) -> Expression:
        """A symbol that takes each value below `size`, for one and the same work item."""
        return self._define(Definition(self._entry("range", description), end=size))

    def along(self, value: Value, axis: int, purpose: str = "") -> Expression:
        description = f"each index of dimension {axis} of %{value.id}{purpose}"
        return self.every(description, self.size(value, axis))

    def data(self, source: Value, access: Access, end: Expression) -> Expression:
        """An index that is read from `source`, and is below `end` once its op has clamped it."""
        description, place = f"the index in %{source.id} at", access.read.map
        entry = self._entry("data", description, value=source.id, definition=place)
        return self._define(Definition(entry, source, parts=access.index, end=end))

    def in_call(self, original: Symbol, call: str, end: Expression | None) -> Expression:
        """A callee's range or size, as it is in one call."""
        if (made := self._made.get(key := (original.name, call))) is None:
            entry = self._entry_in_call(original, call)
            made = self._made[key] = self._define(Definition(entry, end=end))
        return made

    def data_in_call(
        self, original: Symbol, call: str, access: Access, end: Expression
    ) -> Expression:
        """An index that one call reads from a value inside its callee."""
        entry = self._entry_in_call(original, call)
        entry.description, entry.definition = f"{entry.description}, read at", access.read.map
        return self._define(Definition(entry, parts=access.index, end=end))

    def identity(self, access: Access) -> Hashable:
        """The same for accesses that differ only in which range symbols they use."""
        if "[" not in access.read.map and not access.condition:
            return access.key
        used = [self.definitions[number].symbol for number in access.symbols]
        if any(each.definition and each.kind != "product" for each in used):
            return access.key  # Its definition may tie it to one of the ranges.
        names: dict[str, str] = {}

        def rename(found: re.Match[str]) -> str:
            entry = self.definitions[int(found[1])].symbol
            if entry.kind != "range":
                return found[0]
            return names.setdefault(found[0], f"{{{len(names)} < {entry.end}}}")

        text = access.read.map.partition(" -> ")[2] + access.read.condition.partition(" : ")[2]
        return (_SYMBOL.sub(rename, text), *access.read.domain) if used else access.key

    def abbreviate_index(self, access: Access) -> Access:
        """The same access, with a symbol in place of each compound index."""

        def abbreviate(part: Expression) -> Expression:
            text = map_text(len(access.domain), [part])
            entry = self._entry("expression", "short for", definition=text)
            return self._define(Definition(entry), part.low, part.high)

        return access.at(
            part if part.text.isalnum() and part.terms else abbreviate(part)
            for part in access.index
        )

    def abbreviate_condition(self, access: Access) -> Access:
        entry = self._entry("condition", "0 outside and 1 inside", definition=access.read.condition)
        holds = self._define(Definition(entry), high=1)
        return Access(access.domain, access.index, (Constraint(holds - 1, is_equality=True),))

    def _entry(self, kind: SymbolKind, description: str, **fields: str) -> Symbol:
        return Symbol(self.function, "", kind, description, **fields)

    def _entry_in_call(self, original: Symbol, call: str) -> Symbol:
        description = f"{original.name} of @{original.function} in the call for %{call}"
        return self._entry(original.kind, description, call=call, original=original.name)

    def _define(self, definition: Definition, low: float = 0, high: float = inf) -> Expression:
        entry = definition.symbol
        if definition.end:
            entry.end, high = definition.end.text, max(definition.end.high - 1, 0)
        key = entry.description, entry.definition, entry.end, low, high
        if key not in self._made:
            made = self._made[key] = symbol(len(self.definitions), low, high)
            entry.name = made.text
            self.definitions.append(definition)
        return self._made[key]
