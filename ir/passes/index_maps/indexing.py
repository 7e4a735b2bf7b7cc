"""Index arithmetic: row-major order, strided layouts, and the choice to simplify or not."""

import math
from collections.abc import Hashable, Sequence

from quantsat.ir.affine import Constraint, Expression, constant, divide, recombine
from quantsat.ir.core import Operation, Value
from quantsat.ir.passes.index_maps.access import Access
from quantsat.ir.passes.index_maps.layouts import layout_terms
from quantsat.ir.passes.index_maps.symbols import SymbolTable
from quantsat.ir.types import MemRefType

Index = Sequence[Expression]
Sizes = Sequence[Expression]

ZERO, ONE = constant(0), constant(1)
LARGEST_NUMBER = (1 << 63) - 1


class Indexing:
    def __init__(self, symbols: SymbolTable, simplify: bool) -> None:
        self.symbols, self.simplify = symbols, simplify
        self._reshaped: dict[Hashable, Access] = {}

    def divide(self, dividend: Expression, divisor: int) -> tuple[Expression, Expression]:
        if self.simplify:
            return divide(dividend, divisor)
        return dividend // divisor, dividend % divisor

    def where(self, access: Access, constraints: list[Constraint]) -> Access:
        return access.where([c for c in constraints if not (self.simplify and c.always_holds)])

    def reshape(self, op: Operation, access: Access, sizes: Sizes, target: Sizes) -> Access:
        """The element of a tensor of shape `target` that has the same place in row-major order."""
        # This is the dearest rule by far, and a network's layers repeat the same reshapes.
        key = access.key, tuple(sizes), tuple(target)
        if (reshaped := self._reshaped.get(key)) is None:
            reshaped = self._reshaped[key] = access.at(
                self._reshape(op, access.index, sizes, target)
            )
        return reshaped

    def linear_offset(self, op: Operation, memref: Value, index: Index) -> Expression | None:
        """Where an element lies in a memref's buffer, or None if the layout is not strided."""
        assert isinstance(memref.type, MemRefType)
        if memref.type.layout is None:
            return self._weighted_sum(index, self._strides(op, self.symbols.sizes(op, memref)))
        if (terms := layout_terms(memref.type.layout, len(index))) is None:
            return None
        weights = [
            constant(weight) if isinstance(weight, int) else self.symbols.layout(memref, weight)
            for _, weight in terms
        ]
        return self._weighted_sum([ONE if at is None else index[at] for at, _ in terms], weights)

    def _reshape(self, op: Operation, index: Index, sizes: Sizes, target: Sizes) -> Index:
        kept = [axis for axis, size in enumerate(sizes) if size != ONE]
        index, sizes = [index[axis] for axis in kept], [sizes[axis] for axis in kept]
        long = [size for size in target if size != ONE]
        if ZERO in target or ZERO in sizes:
            index = [ZERO] * len(long)
        elif [size.high for size in sizes] != [size.high for size in long]:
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
