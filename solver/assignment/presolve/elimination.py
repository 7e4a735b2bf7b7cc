"""Finds the least sum of small tables over shared variables, by dynamic programming.

The plan depends only on the tables' shapes, and is compiled to index arrays. Solving again for
new values then takes a few numpy calls for each batch of buckets.
"""

import math
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quantsat.solver.assignment.layout import Floats, Indices, ranges, starts_of
from quantsat.solver.assignment.presolve.buckets import Bucket, Scope, plan_buckets

# The fixed cost of a batch, as a number of terms that take as long.
_BATCH_TERMS = 2000

_CellMap = NDArray[np.int32]


class _Batch:
    """Buckets that do not depend on each other, and agree in their numbers of inputs and options.

    The cells of their results are laid end to end, as columns. For each option of a bucket's
    variable, a column adds up one cell of each input, and the least such sum is its value.
    """

    def __init__(
        self,
        buckets: list[Bucket],
        cell_maps: list[list[_CellMap]],
        starts: Indices,
        lengths: Indices,
    ) -> None:
        self._results = np.array([bucket.result for bucket in buckets])
        self._inputs = np.array([bucket.inputs for bucket in buckets]).T
        columns = lengths[self._results]
        self._result_cells = ranges(starts[self._results], columns)
        self._cell_to_column = starts_of(columns) - starts[self._results]
        maps = [each for of_input in zip(*cell_maps, strict=True) for each in of_input]
        terms = np.concatenate(maps, axis=1).reshape(len(maps[0]), len(self._inputs), -1)
        terms += np.repeat(starts[self._inputs].astype(np.int32), columns, axis=1)
        self.terms = terms
        """The cell to add, by option, input and column. These take most of the memory."""

    def minimize(self, values: Floats) -> None:
        values[self._result_cells] = self._sums(values).min(axis=0)

    def trace(self, values: Floats, chosen: Indices) -> None:
        """Given the chosen cell of each result, choose the input cells that it came from."""
        terms = self.terms.take(chosen[self._results] + self._cell_to_column, axis=2)
        best = values.take(terms).sum(axis=1).argmin(axis=0)
        chosen[self._inputs] = terms[best, :, np.arange(len(best))].T

    def pass_regrets(self, values: Floats, regrets: Floats) -> None:
        """Given the regrets of the results' cells, find those of the inputs' cells."""
        least = values[self._result_cells]
        above = self._sums(values) - np.where(least < np.inf, least, 0)
        above += regrets[self._result_cells]
        spread = np.broadcast_to(above[:, None], self.terms.shape)
        np.minimum.at(regrets, self.terms.ravel(), spread.ravel())

    def _sums(self, values: Floats) -> Floats:
        sums: Floats = values.take(self.terms).sum(axis=1)
        return sums


class Sweep(NamedTuple):
    """The least sum for one set of values, and the cells of all tables that led to it."""

    least: float
    values: Floats


class Elimination:
    """Tables are given by their scopes. Their cells are numbered end to end, row-major."""

    def __init__(self, sizes: list[int], scopes: list[Scope], most_cells: int) -> None:
        @cache
        def cell_map(shape: Scope, axes: Scope) -> _CellMap:
            """For each option and column of a bucket, the cell of an input along `axes`."""
            grid = np.indices(shape, sparse=True)
            cells = np.ravel_multi_index([grid[a] for a in axes], [shape[a] for a in axes])
            return np.broadcast_to(cells.astype(np.int32), shape).reshape(shape[0], -1)

        self._given = len(scopes)
        scopes, depths, size_of = list(scopes), [0] * len(scopes), sizes.__getitem__
        buckets: dict[tuple[int, int, int], list[Bucket]] = defaultdict(list)
        cell_maps: dict[tuple[int, int, int], list[list[_CellMap]]] = defaultdict(list)
        for bucket in plan_buckets(sizes, scopes, most_cells):
            depths.append(1 + max(map(depths.__getitem__, bucket.inputs)))
            shape, axis_of = tuple(map(size_of, bucket.scope)), bucket.scope.index
            key = depths[-1], shape[0], len(bucket.inputs)
            buckets[key].append(bucket)
            cell_maps[key].append(
                [cell_map(shape, tuple(map(axis_of, scopes[table]))) for table in bucket.inputs]
            )

        lengths = np.array([math.prod(map(size_of, scope)) for scope in scopes], np.intp)
        self._starts = starts_of(lengths)
        self._given_cells = int(lengths[: self._given].sum())
        self._result_cells = int(lengths[self._given :].sum())
        eliminated = [bucket.scope[0] for batch in buckets.values() for bucket in batch]
        self.is_exact = len(set(eliminated)) == len(eliminated)
        """False if a bucket was split, so that a least sum is only a bound."""
        self._roots = self._starts[np.array([not scope for scope in scopes], dtype=np.bool_)]
        self._batches = [
            _Batch(buckets[key], cell_maps[key], self._starts, lengths) for key in sorted(buckets)
        ]
        self.terms = sum(batch.terms.size + _BATCH_TERMS for batch in self._batches)
        """The size of one sweep."""

    def sweep(self, cells: Floats) -> Sweep:
        values = np.concatenate([cells, np.empty(self._result_cells)])
        for batch in self._batches:
            batch.minimize(values)
        return Sweep(float(values[self._roots].sum()), values)

    def best_cells(self, sweep: Sweep) -> Indices:
        """The cell of each table in a least sum."""
        chosen = self._starts.copy()
        for batch in reversed(self._batches):
            batch.trace(sweep.values, chosen)
        return chosen[: self._given]

    def regrets(self, sweep: Sweep) -> Floats:
        """For each cell, how far the least sum that uses it is above the least of all."""
        regrets = np.full(len(sweep.values), np.inf)
        regrets[self._roots] = 0
        for batch in reversed(self._batches):
            batch.pass_regrets(sweep.values, regrets)
        return regrets[: self._given_cells]
