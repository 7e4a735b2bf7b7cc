"""Finds the least sum of small tables over shared variables, by dynamic programming.

The plan depends only on the tables' shapes, and is compiled to index arrays. Solving again for
new values then takes a few numpy calls for each batch of buckets.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quantsat.solver.assignment.layout import Floats, Indices, starts_of
from quantsat.solver.assignment.presolve.bucket_tree import NONE, BucketTree

# The fixed cost of a batch, as a number of terms that take as long.
_BATCH_TERMS = 2000
# A batch is cut at about this many terms, so that its sums stay in the processor's cache.
_MOST_TERMS = 1 << 16


class _Batch(NamedTuple):
    """Buckets that do not depend on each other, and agree in their numbers of inputs and options.

    The cells of their results are laid end to end, as columns. For each option of a bucket's
    variable, a column adds up one cell of each input, and the least such sum is its value.
    """

    results: Indices
    inputs: Indices
    """The tables to add, by input and bucket."""
    columns: slice
    terms: NDArray[np.int32]
    """The cell to add, by option, input and column. These take most of the memory."""

    def minimize(self, values: Floats) -> None:
        self._sums(values).min(axis=0, out=values[self.columns])

    def trace(self, values: Floats, chosen: Indices) -> None:
        """Given the chosen cell of each result, choose the input cells that it came from."""
        terms = self.terms.take(chosen[self.results] - self.columns.start, axis=2)
        best = values.take(terms).sum(axis=1).argmin(axis=0)
        chosen[self.inputs] = terms[best, :, np.arange(len(best))].T

    def pass_regrets(self, values: Floats, regrets: Floats) -> None:
        """Given the regrets of the results' cells, find those of the inputs' cells."""
        least = values[self.columns]
        above = self._sums(values) - np.where(least < np.inf, least, 0)
        above += regrets[self.columns]
        spread = np.broadcast_to(above[:, None], self.terms.shape)
        np.minimum.at(regrets, self.terms.ravel(), spread.ravel())

    def _sums(self, values: Floats) -> Floats:
        sums: Floats = values.take(self.terms).sum(axis=1)
        return sums


class _Compiler:
    """Numbers the cells of a tree's tables, and sorts its buckets into batches."""

    def __init__(self, tree: BucketTree) -> None:
        self._tree, self._given = tree, len(tree.scopes) - len(tree.variables)
        self._shapes = tree.sizes.astype(np.int32)[tree.scopes]
        spans = np.cumprod(self._shapes[:, ::-1], axis=1, dtype=np.int32)[:, ::-1]
        self.lengths, self._strides = spans[:, 0].astype(np.intp), spans // self._shapes

        taken = np.flatnonzero(tree.takers != NONE)
        self._inputs = taken[np.argsort(tree.takers[taken], kind="stable")]
        self._counts = np.bincount(tree.takers[taken], minlength=len(tree.variables))
        self._first_inputs = starts_of(self._counts)
        self._keys = np.array([self._counts, tree.sizes[tree.variables], tree.depths])
        self._order = np.lexsort(self._keys)
        tables = np.concatenate([np.arange(self._given), self._given + self._order])
        self.starts = np.empty_like(tables)
        self.starts[tables] = starts_of(self.lengths[tables])

    def batches(self) -> Iterator[_Batch]:
        keys = self._keys[:, self._order]
        terms = keys[0] * keys[1] * self.lengths[self._given + self._order]
        marks = np.vstack([keys, starts_of(terms) // _MOST_TERMS])
        cuts = np.flatnonzero(np.diff(marks).any(axis=0)) + 1
        return (self._batch(buckets) for buckets in np.split(self._order, cuts) if len(buckets))

    def _batch(self, buckets: Indices) -> _Batch:
        tree, results = self._tree, self._given + buckets
        variables, lengths = tree.variables[buckets], self.lengths[results]
        places = np.arange(self._counts[buckets[0]])[:, None]
        inputs = self._inputs[self._first_inputs[buckets] + places]
        scopes, strides = tree.scopes[inputs], self._strides[inputs]

        def steps(along: Indices) -> NDArray[np.int32]:
            """By input and column, how far apart the cells of one variable's options are."""
            own = (strides * (scopes == along[:, None])).sum(axis=2, dtype=np.int32)
            return np.repeat(own, lengths, axis=1)

        start, columns = int(self.starts[results[0]]), int(lengths.sum())
        cells = np.repeat(self.starts[inputs].astype(np.int32), lengths, axis=1)
        rest = (np.arange(columns) - np.repeat(starts_of(lengths), lengths)).astype(np.int32)
        shapes = self._shapes[results]
        for axis in np.flatnonzero(shapes.max(axis=0) > 1)[::-1]:
            rest, option = np.divmod(rest, np.repeat(shapes[:, axis], lengths))
            cells += option * steps(tree.scopes[results, axis])
        terms = np.arange(tree.sizes[variables[0]], dtype=np.int32)[:, None, None] * steps(
            variables
        )
        terms += cells
        return _Batch(results, inputs, slice(start, start + columns), terms)


class Sweep(NamedTuple):
    """The least sum for one set of values, and the cells of all tables that led to it."""

    least: float
    values: Floats


class Elimination:
    """Tables are given by their padded scopes. Their cells are numbered end to end, row-major."""

    def __init__(self, sizes: Indices, scopes: Indices, most_cells: int) -> None:
        tree = BucketTree(sizes, scopes, most_cells)
        compiler = _Compiler(tree)
        self.is_exact = tree.is_exact
        self._given, self._starts = len(scopes), compiler.starts
        self._given_cells = int(compiler.lengths[: self._given].sum())
        self.cells = int(compiler.lengths.sum())
        """Those of the given tables, and after them those that a sweep fills in."""
        self._roots = self._starts[tree.takers == NONE]
        self._batches = list(compiler.batches())
        self.terms = sum(batch.terms.size + _BATCH_TERMS for batch in self._batches)
        """The size of one sweep."""

    def sweep(self, values: Floats) -> Sweep:
        """It takes over `values`, which has room for all `cells`."""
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
