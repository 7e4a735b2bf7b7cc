"""The maps that each value of a function has gathered, kept within their limit."""

from collections.abc import Hashable, Iterable

from quantsat.ir.core import Value
from quantsat.ir.dialects.shapes import rank_of
from quantsat.ir.passes.index_maps.access import Access
from quantsat.ir.passes.index_maps.symbols import SymbolTable

Need = tuple[Access, int]
"""An access, and the outputs that it serves as a set of bits."""


class Needs:
    def __init__(self, symbols: SymbolTable, most_maps: int) -> None:
        self.symbols = symbols
        self.everyone = Access((), ())
        """All work items, for a map that does not depend on which."""
        self.by_value: dict[Value, dict[Hashable, Need]] = {}
        self.past_limit: set[Value] = set()
        """The values with too many maps, and all that feeds them."""
        self._most_maps = most_maps
        self._covered: set[Value] = set()

    def of(self, value: Value) -> Iterable[Need]:
        return self.by_value[value].values() if value in self.by_value else ()

    def outputs_of(self, values: Iterable[Value]) -> int:
        union = 0
        for value in values:
            for _, outputs in self.of(value):
                union |= outputs
        return union

    def add(self, value: Value, access: Access, outputs: int) -> None:
        known = self.by_value.setdefault(value, {})
        key = None if value in self._covered else self.symbols.identity(access)
        if earlier := known.get(key):
            known[key] = earlier[0], earlier[1] | outputs
            return
        known[key] = access, outputs
        if len(known) > (1 if value in self.past_limit else self._most_maps):
            self.past_limit.add(value)
            self.cover(value, outputs)

    def cover(self, value: Value, outputs: int) -> None:
        """Give a value the one map that reaches all its elements, and so makes others needless."""
        whole = self.everyone.at(self.symbols.along(value, axis) for axis in range(rank_of(value)))
        self.by_value[value] = {None: (whole, outputs | self.outputs_of([value]))}
        self._covered.add(value)
