"""What a user asks of a pick, in the solver's terms. A conflict is a set of these."""

from dataclasses import dataclass, field, replace

from quantsat.solver.assignment.layout import Indices
from quantsat.solver.assignment.rows import Row
from quantsat.solver.assignment.timeline import Timeline
from quantsat.solver.assignment.units import Units


@dataclass(frozen=True, eq=False)
class Ban:
    """A pin, restriction, tie or match: a demand that rules entries out."""

    name: str
    entries: list[int]


@dataclass(frozen=True, eq=False)
class Merge:
    """A tie or match between choices of many options, each of whose groups is solved as one."""

    name: str
    groups: list[list[int]]


@dataclass(frozen=True, eq=False)
class Budget:
    """A demand that one total, or each of a peak's sums, stays within a limit."""

    total_name: str
    written_limit: float
    cost: Units
    limit: float
    """In the solver's units."""
    sums: list[Row] | Timeline = field(repr=False)

    @property
    def name(self) -> str:
        return f"budgets.{self.total_name}"

    @property
    def rows(self) -> list[Row]:
        rows = self.sums.rows if isinstance(self.sums, Timeline) else self.sums
        return [replace(row, limit=self.limit) for row in rows]

    def reached(self, picked: Indices) -> float:
        if isinstance(self.sums, Timeline):
            return self.sums.reached(picked)
        return max(row.total(picked) for row in self.sums)


Demand = Ban | Merge | Budget
