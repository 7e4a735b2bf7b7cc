"""What a user asks of a pick, in the solver's terms. A conflict is a set of these."""

from dataclasses import dataclass, field, replace

from quantsat.solver.assignment.layout import Indices
from quantsat.solver.assignment.rows import Cost, Row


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
    cost: Cost
    rows: list[Row] = field(repr=False)

    @property
    def name(self) -> str:
        return f"budgets.{self.total_name}"

    def limited_to(self, limit: float) -> "Budget":
        return replace(self, rows=[replace(row, limit=limit) for row in self.rows])

    def reached(self, picked: Indices) -> float:
        return max((row.total(picked) for row in self.rows), default=0)


Demand = Ban | Merge | Budget
