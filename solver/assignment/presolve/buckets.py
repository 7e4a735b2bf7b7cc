"""Plans an order in which to eliminate variables from a sum of small tables."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable

Scope = tuple[int, ...]

# More neighbours than this cannot fit in one bucket, so their product is not worth computing.
_MOST_NEIGHBOURS = 20


class Buckets:
    """A bucket adds up tables, and takes the least over one variable. The result is a new table.

    A table goes to the first bucket that eliminates any of its variables, unless `routed` names
    another. So only tables of several variables shape the plan.

    Each round takes cheap variables that are not neighbours, so a chain needs only logarithmically
    many rounds. A bucket of more than `most_cells` is split, and each part then chooses the
    variable for itself. That can only lower the least sum, which remains a valid bound.
    """

    def __init__(self, sizes: list[int], scopes: list[Scope], most_cells: int) -> None:
        self.variables: list[int] = []
        """The variable that each bucket eliminates."""
        self.scopes = list(scopes)
        """Those of the given tables, then that of each bucket's result."""
        self.routed: dict[int, int] = {}
        """The bucket of each table that a split shared out."""
        self._size_of, self._most_cells = sizes.__getitem__, most_cells
        self._tables: dict[int, list[int]] = defaultdict(list)
        self._neighbours: dict[int, set[int]] = defaultdict(set)
        for table, scope in enumerate(scopes):
            self._enter(table, scope)
        self._eliminate_all(len(sizes))

    def _eliminate_all(self, base: int) -> None:
        # A rank is a number of cells and then a variable, in one integer, which is quick to order.
        neighbours, too_large = self._neighbours, (self._most_cells + 1) * base
        ranks = {variable: self._cells(variable) * base + variable for variable in neighbours}
        queue = sorted(ranks.values())
        while ranks:
            touched: set[int] = set()
            quota = len(ranks) // 4 + 1
            while queue and quota and not (touched and queue[0] >= too_large):
                variable = (rank := heapq.heappop(queue)) % base
                if ranks.get(variable) != rank:
                    continue
                quota -= 1
                if variable not in touched:
                    del ranks[variable]
                    touched |= neighbours[variable]
                    self._eliminate(variable, fits=rank < too_large)
            for variable in touched:
                if variable in ranks:
                    ranks[variable] = rank = self._cells(variable) * base + variable
                    heapq.heappush(queue, rank)

    def _cells(self, variable: int) -> int:
        around = self._neighbours[variable]
        if len(around) > _MOST_NEIGHBOURS:
            return self._most_cells << _MOST_NEIGHBOURS | len(around)
        return math.prod(map(self._size_of, around))

    def _eliminate(self, variable: int, fits: bool) -> None:
        neighbours, tables = self._neighbours, self._tables.pop(variable)
        parts = [neighbours[variable]]
        if not fits:
            is_left = neighbours.__contains__
            left = (each for each in tables if all(map(is_left, self.scopes[each])))
            parts = self._split(left) or parts
        around = neighbours.pop(variable)
        around.remove(variable)
        for other in around:
            neighbours[other].remove(variable)
        for part in parts:
            part.discard(variable)
            self.variables.append(variable)
            self.scopes.append(scope := tuple(sorted(part)))
            if len(scope) > 1:
                self._enter(len(self.scopes) - 1, scope)

    def _enter(self, table: int, scope: Scope) -> None:
        for variable in scope:
            self._tables[variable].append(table)
            self._neighbours[variable].update(scope)

    def _split(self, tables: Iterable[int]) -> list[set[int]]:
        parts: list[set[int]] = []
        for table in sorted(tables, key=lambda table: -len(self.scopes[table])):
            for bucket, part in enumerate(parts, len(self.variables)):
                joined = part.union(self.scopes[table])
                if joined == part or math.prod(map(self._size_of, joined)) <= self._most_cells:
                    self.routed[table] = bucket
                    part |= joined
                    break
            else:
                self.routed[table] = len(self.variables) + len(parts)
                parts.append(set(self.scopes[table]))
        return parts
