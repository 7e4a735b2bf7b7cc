"""When symbols take the place of long maps and conditions, so that reports stay small."""

from quantsat.ir.passes.index_maps.access import Access
from quantsat.ir.passes.index_maps.indexing import LARGEST_NUMBER
from quantsat.ir.passes.index_maps.symbols import SymbolTable

MAX_MAP_LENGTH = 20_000
MAX_CONDITION_LENGTH = 1_000
SHORT_MAP_LENGTH = 250
"""The limit for a map that holds an abbreviation, and for all once the allowance is spent."""
ALLOWANCE = 1_000_000
"""The characters by which one function's maps may pass the short length, in all.

Every op lists its map, so one that grows a little at each would make the report quadratic.
"""


class Brevity:
    def __init__(self, symbols: SymbolTable) -> None:
        self._symbols = symbols
        self._abbreviations: set[int] = set()
        self._allowance = ALLOWANCE

    def is_overgrown(self, access: Access, origin: Access) -> bool:
        """Whether `access` is too long, so that it should follow from `origin` abbreviated."""
        if (length := len(access.read.map)) > SHORT_MAP_LENGTH:
            self._allowance -= length - SHORT_MAP_LENGTH
            if self._allowance < 0:
                return True
        if access is origin:
            return False
        if length > MAX_MAP_LENGTH or (length > SHORT_MAP_LENGTH and self._is_abbreviated(access)):
            return True
        for part in access.index:
            if max(abs(part.offset), abs(part.terms[0][1]) if part.terms else 0) > LARGEST_NUMBER:
                return True
        return False

    def abbreviated(self, access: Access) -> Access:
        short = self._symbols.abbreviate_index(access)
        self._abbreviations.update(*[part.symbols for part in {*short.index} - {*access.index}])
        return short

    def with_short_condition(self, access: Access) -> Access:
        is_long = len(access.read.condition) > MAX_CONDITION_LENGTH
        return self._symbols.abbreviate_condition(access) if is_long else access

    def _is_abbreviated(self, access: Access) -> bool:
        return any(not self._abbreviations.isdisjoint(part.symbols) for part in access.index)
