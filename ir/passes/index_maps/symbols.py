"""The symbols of one function's maps. Each is made once, and defined in the report."""

from collections.abc import Hashable
from math import inf

from quantsat.ir.affine import Constraint, Expression, constant, map_text, symbol
from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects.shapes import ranked_shape
from quantsat.ir.passes.index_maps.access import Access
from quantsat.ir.passes.index_maps.report import Symbol, SymbolKind


class SymbolTable:
    def __init__(self, function: str, definitions: list[Symbol]) -> None:
        self._function = function
        self._definitions = definitions
        self._made: dict[Hashable, Expression] = {}

    def size(self, op: Operation, value: Value, axis: int) -> Expression:
        if (size := ranked_shape(op, value)[axis]) is not None:
            return constant(size)
        return self._define("size", f"the size of dimension {axis} of %{value.id}", value=value.id)

    def sizes(self, op: Operation, value: Value) -> tuple[Expression, ...]:
        shape = enumerate(ranked_shape(op, value))
        return tuple(
            [self.size(op, value, axis) if n is None else constant(n) for axis, n in shape]
        )

    def layout(self, value: Value, part: str) -> Expression:
        """A stride or offset that is known only at run time."""
        return self._define("layout", f"{part} of %{value.id}", low=-inf, value=value.id)

    def product(self, first: Expression, second: Expression) -> Expression:
        product = first * second
        if not (first.terms and second.terms):
            return product
        return self._define("product", "the product", definition=map_text(0, [product]))

    def every(self, description: str, size: Expression) -> Expression:
        """A symbol that takes each value below `size`, for one and the same work item."""
        return self._define("range", description, high=max(size.high - 1, 0), end=size.text)

    def data(self, source: Value, access: Access, end: Expression) -> Expression:
        """An index that is read from `source`, and is below `end` once its op has clamped it."""
        return self._define(
            "data",
            f"the index in %{source.id} at",
            high=max(end.high - 1, 0),
            value=source.id,
            definition=access.read.map,
            end=end.text,
        )

    def abbreviate_index(self, access: Access) -> Access:
        """The same access, with a symbol in place of each compound index."""

        def abbreviate(part: Expression) -> Expression:
            text = map_text(len(access.domain), [part])
            return self._define("expression", "short for", part.low, part.high, definition=text)

        return access.at(
            part if part.text.isalnum() and part.terms else abbreviate(part)
            for part in access.index
        )

    def abbreviate_condition(self, access: Access) -> Access:
        text = access.read.condition
        holds = self._define("condition", "0 outside and 1 inside", high=1, definition=text)
        return Access(access.domain, access.index, (Constraint(holds - 1, is_equality=True),))

    def _define(
        self, kind: SymbolKind, description: str, low: float = 0, high: float = inf, **fields: str
    ) -> Expression:
        key = (description, low, high, *fields.values())
        if key not in self._made:
            made = self._made[key] = symbol(len(self._definitions), low, high)
            self._definitions.append(Symbol(self._function, made.text, kind, description, **fields))
        return self._made[key]
