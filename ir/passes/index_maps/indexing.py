"""Index arithmetic: row-major order, strided layouts, and the choice to simplify or not."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence

from quantsat.ir.affine import Constraint, Expression, constant, divide, recombine
from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects.shapes import rank_of
from quantsat.ir.passes.index_maps.access import Access
from quantsat.ir.passes.index_maps.flow import captured
from quantsat.ir.passes.index_maps.layouts import layout_terms
from quantsat.ir.passes.index_maps.symbols import SymbolTable
from quantsat.ir.types import MemRefType

Index = Sequence[Expression]
Sizes = Sequence[Expression]
Padding = tuple[int | Expression, int | Expression, int]
"""Low, high and interior."""
Reads = Iterator[tuple[Value, Access]]

ZERO, ONE = constant(0), constant(1)
LARGEST_NUMBER = (1 << 63) - 1


class Indexing:
    def __init__(self, symbols: SymbolTable, simplify: bool) -> None:
        self.symbols, self.simplify = symbols, simplify
        self._reshaped: dict[Hashable, Access] = {}
        self._captured: dict[Operation, list[Value]] = {}

    def divide(self, dividend: Expression, divisor: int) -> tuple[Expression, Expression]:
        if self.simplify:
            return divide(dividend, divisor)
        return dividend // divisor, dividend % divisor

    def where(self, access: Access, constraints: list[Constraint]) -> Access:
        return access.where([c for c in constraints if not (self.simplify and c.always_holds)])

    def whole(self, values: Iterable[Value], access: Access) -> Reads:
        """Every element of these values. For a tensor the condition goes, to keep its maps few."""
        for value in values:
            index = [self.symbols.along(value, axis) for axis in range(rank_of(value))]
            yield value, Access(access.domain, index) if index else access.at(())

    def reduced(self, op: Operation, operand: Value, axis: int) -> Expression:
        return self.symbols.along(operand, axis, f", reduced into %{op.results[0].id}")

    def scalar(self, source: int | Value, access: Access, end: Expression) -> Expression:
        """An index that is given as a number, or as a value that is below `end`."""
        if isinstance(source, int):
            return constant(source)
        return self.symbols.data(source, access.at(()), end)

    def captured(self, op: Operation) -> list[Value]:
        if op not in self._captured:
            self._captured[op] = captured(op)
        return self._captured[op]

    def unpad(self, access: Access, operand: Value, paddings: Iterable[Padding]) -> Access:
        """From a place in the padded tensor to the operand's element, where there is one."""
        index, inside = [], []
        for axis, (low, high, interior) in enumerate(paddings):
            shifted = access.index[axis] - low
            quotient, remainder = self.divide(shifted, interior + 1)
            index.append(quotient)
            if isinstance(low, Expression) or low > 0:
                inside.append(Constraint(shifted))
            if isinstance(high, Expression) or high > 0:
                last = (self.symbols.size(operand, axis) - 1) * (interior + 1)
                inside.append(Constraint(last - shifted))
            if interior:
                inside.append(Constraint(remainder, is_equality=True))
        return self.where(access.at(index), inside)

    def reshape(self, op: Operation, access: Access, sizes: Sizes, target: Sizes) -> Access:
        """The element of a tensor of shape `target` that has the same place in row-major order."""
        # This is the dearest rule by far, and a network's layers repeat the same reshapes.
        key = access.key, tuple(sizes), tuple(target)
        if (reshaped := self._reshaped.get(key)) is None:
            reshaped = self._reshaped[key] = access.at(
                self.reshape_index(op, access.index, sizes, target)
            )
        return reshaped

    def linear_offset(self, op: Operation, memref: Value, index: Index) -> Expression | None:
        """Where an element lies in a memref's buffer, or None if the layout is not strided."""
        assert isinstance(memref.type, MemRefType)
        if memref.type.shape is None:
            return None
        if memref.type.layout is None:
            return self._weighted_sum(index, self._strides(op, self.symbols.sizes(memref)))
        if (terms := layout_terms(memref.type.layout, len(index))) is None:
            return None
        weights = [
            constant(weight) if isinstance(weight, int) else self.symbols.layout(memref, weight)
            for _, weight in terms
        ]
        return self._weighted_sum([ONE if at is None else index[at] for at, _ in terms], weights)

    def reshape_index(self, op: Operation, index: Index, sizes: Sizes, target: Sizes) -> Index:
        kept = [axis for axis, size in enumerate(sizes) if size != ONE]
        index, sizes = [index[axis] for axis in kept], [sizes[axis] for axis in kept]
        long = [size for size in target if size != ONE]
        if ZERO in target or ZERO in sizes:
            index = [ZERO] * len(long)
        elif not _are_equal(op, sizes, long):
            flat = self._weighted_sum(index, self._strides(op, sizes))
            index = self._split(flat, long, self._strides(op, long))
        parts = iter(index)
        return [ZERO if size == ONE else next(parts) for size in target]

    def _strides(self, op: Operation, sizes: Sizes) -> list[Expression]:
        if math.prod(size.offset or 1 for size in sizes) > LARGEST_NUMBER:
            raise op.error("has more elements than a 64-bit index can count")
        strides = [ONE]
        for size in reversed(sizes[1:]):
            strides.append(self.symbols.product(size, strides[-1]))
        return strides[::-1] if sizes else []

    def _weighted_sum(self, index: Index, weights: Sizes) -> Expression:
        total = ZERO
        for part, weight in zip(index, weights, strict=True):
            total = total + part * weight if weight.terms else total.plus(part, weight.offset)
            total = recombine(total) if self.simplify else total
        return total

    def _split(self, flat: Expression, sizes: Sizes, strides: Sizes) -> list[Expression]:
        index, quotient = [], flat
        for size, outer_stride in zip(sizes[:0:-1], strides[-2::-1], strict=True):
            if self.simplify and not size.terms:
                quotient, remainder = divide(quotient, size.offset)
            else:
                quotient, remainder = flat // outer_stride, quotient % size
            index.append(remainder)
        return [quotient, *reversed(index)]


def _are_equal(op: Operation, sizes: Sizes, target: Sizes) -> bool:
    """Whether two shapes with as many elements agree.

    Two dynamic sizes may trade elements, though only in an op that is given its result's shape.
    """
    if [size.high for size in sizes] != [size.high for size in target]:
        return False
    return op.name == "stablehlo.reshape" or sum(bool(size.terms) for size in sizes) < 2
