"""Plans an order in which to eliminate variables from a sum of small tables."""

import heapq
import math
from collections.abc import Iterator
from typing import NamedTuple

Scope = tuple[int, ...]

# More neighbours than this cannot fit in one bucket, so their product is not worth computing.
_MOST_NEIGHBOURS = 20


class Bucket(NamedTuple):
    """Adds up tables, and takes the least over one variable. The result is a new table."""

    scope: Scope
    """The variable that is eliminated, then those of the result."""
    inputs: list[int]
    result: int


def plan_buckets(sizes: list[int], scopes: list[Scope], most_cells: int) -> Iterator[Bucket]:
    """Eliminate every variable. The scope of each result is appended to `scopes`.

    Each round takes cheap variables that are not neighbours, so a chain needs only logarithmically
    many rounds. A bucket of more than `most_cells` is split, and each part then chooses the
    variable for itself. That can only lower the least sum, which remains a valid bound.
    """
    tables: list[set[int]] = [set() for _ in sizes]
    neighbours: list[set[int]] = [set() for _ in sizes]

    def enter(table: int) -> None:
        for variable in scopes[table]:
            tables[variable].add(table)
            neighbours[variable].update(scopes[table])

    def cells(variable: int) -> int:
        around = neighbours[variable]
        if len(around) > _MOST_NEIGHBOURS:
            return most_cells << _MOST_NEIGHBOURS | len(around)
        return math.prod([sizes[other] for other in around])

    for table in range(len(scopes)):
        enter(table)
    waiting = {variable: cells(variable) for variable, own in enumerate(tables) if own}
    queue = [(count, variable) for variable, count in waiting.items()]
    heapq.heapify(queue)

    while waiting:
        touched: set[int] = set()
        quota = len(waiting) // 4 + 1
        while queue and quota and not (touched and queue[0][0] > most_cells):
            count, variable = heapq.heappop(queue)
            if waiting.get(variable) != count:
                continue
            quota -= 1
            if variable in touched:
                continue
            del waiting[variable]
            touched |= neighbours[variable]
            inputs = sorted(tables[variable])
            for table in inputs:
                for other in scopes[table]:
                    tables[other].remove(table)
            around = neighbours[variable] - {variable}
            for other in around:
                neighbours[other].remove(variable)
            fits = count <= most_cells
            for part, scope in (
                [(inputs, around)] if fits else _split(inputs, scopes, sizes, most_cells)
            ):
                scopes.append(tuple(sorted(scope - {variable})))
                enter(len(scopes) - 1)
                yield Bucket((variable, *scopes[-1]), part, len(scopes) - 1)
        for variable in touched:
            if variable in waiting:
                waiting[variable] = cells(variable)
                heapq.heappush(queue, (waiting[variable], variable))


def _split(
    inputs: list[int], scopes: list[Scope], sizes: list[int], most_cells: int
) -> list[tuple[list[int], set[int]]]:
    parts: list[tuple[list[int], set[int]]] = []
    for table in sorted(inputs, key=lambda table: -len(scopes[table])):
        for part, scope in parts:
            joined = scope.union(scopes[table])
            if joined == scope or math.prod(sizes[other] for other in joined) <= most_cells:
                part.append(table)
                scope |= joined
                break
        else:
            parts.append(([table], set(scopes[table])))
    return parts
