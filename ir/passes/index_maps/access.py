"""One way in which work items reach the elements of a value."""

from __future__ import annotations

from collections.abc import Iterable

from quantsat.ir.affine import Constraint, Expression, conjoin, map_text, set_text
from quantsat.ir.passes.index_maps.report import Read

Domain = tuple[Expression, ...]
"""The size of each input of a map."""


class Access:
    """Each work item in `domain` that meets `condition` needs the element at `index`."""

    __slots__ = ("condition", "domain", "index", "key", "read")

    def __init__(
        self, domain: Domain, index: Iterable[Expression], condition: tuple[Constraint, ...] = ()
    ) -> None:
        self.domain = domain
        self.index = tuple(index)
        self.condition = condition
        self.read = Read(
            map=map_text(len(domain), self.index),
            domain=[size.text for size in domain],
            condition=set_text(len(domain), condition) if condition else "",
        )
        self.key = (self.read.map, self.read.condition, *self.read.domain)

    @property
    def symbols(self) -> frozenset[int]:
        """Those of the index and the condition."""
        parts = *self.index, *(each.expression for each in self.condition)
        return frozenset[int]().union(*[part.symbols for part in parts])

    def at(self, index: Iterable[Expression]) -> Access:
        """The same work items, at another index."""
        index = tuple(index)
        return self if index == self.index else Access(self.domain, index, self.condition)

    def where(self, constraints: list[Constraint]) -> Access:
        if not constraints:
            return self
        return Access(self.domain, self.index, conjoin([*self.condition, *constraints]))
