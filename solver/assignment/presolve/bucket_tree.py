"""A plan of buckets as arrays: which bucket each table goes to, and which can run together."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from quantsat.solver.assignment.layout import Indices
from quantsat.solver.assignment.presolve.buckets import Buckets, Scope

NONE = -1
"""In place of a variable, or of a bucket. As a variable, it has one option."""


def padded(scopes: Sequence[Sequence[int]], width: int = 0) -> Indices:
    """A row for each scope, filled up with NONE to at least this width."""
    lengths = np.fromiter(map(len, scopes), np.intp)
    rows = np.full((len(scopes), lengths.max(initial=width)), NONE)
    rows[np.arange(rows.shape[1]) < lengths[:, None]] = np.fromiter(chain(*scopes), np.intp)
    return rows


def stacked(*blocks: Indices) -> Indices:
    """Blocks of padded scopes, one below the other."""
    rows = np.full((sum(map(len, blocks)), max(block.shape[1] for block in blocks)), NONE)
    start = 0
    for block in blocks:
        rows[start : start + len(block), : block.shape[1]] = block
        start += len(block)
    return rows


class BucketTree:
    """Tables are the given ones, then each bucket's result."""

    def __init__(self, sizes: Indices, given: Indices, most_cells: int) -> None:
        """`given` holds padded scopes. Variables with one option are left out of them."""
        self.sizes = np.append(sizes, 1)
        is_open = self.sizes[given] > 1
        given = np.where(is_open, given, NONE)
        joint = np.flatnonzero(is_open.sum(axis=1) > 1)
        plan = Buckets(sizes.tolist(), _unpadded(given[joint]), most_cells)
        is_alone = sizes > 1
        is_alone[plan.variables] = False
        alone = np.flatnonzero(is_alone)

        self.variables = np.concatenate([np.array(plan.variables, np.intp), alone])
        """The variable that each bucket eliminates."""
        results = padded(plan.scopes[len(joint) :])
        self.scopes = stacked(given, results, np.full((len(alone), 1), NONE))
        buckets = np.arange(len(self.variables))
        first = np.full(len(self.sizes), len(buckets))
        np.minimum.at(first, self.variables, buckets)
        self.is_exact = bool((first[self.variables] == buckets).all())
        """False if a bucket was split, so that a least sum is only a bound."""

        self.takers: Indices = first[self.scopes].min(axis=1)
        """The bucket that each table goes to. NONE for a table of no variables."""
        self.takers[self.takers == len(buckets)] = NONE
        planned = np.concatenate([joint, len(given) + buckets])
        self.takers[planned[list(plan.routed)]] = list(plan.routed.values())
        self.depths = _depths(self.takers[len(given) :].tolist())
        """A bucket takes results only from buckets of less depth."""


def _unpadded(rows: Indices) -> list[Scope]:
    is_variable = rows != NONE
    variables, ends = tuple(rows[is_variable].tolist()), is_variable.sum(axis=1).cumsum().tolist()
    return [variables[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _depths(takers: list[int]) -> Indices:
    depths = [0] * len(takers)
    for bucket, taker in enumerate(takers):
        if taker != NONE and depths[taker] <= depths[bucket]:
            depths[taker] = depths[bucket] + 1
    return np.array(depths, np.intp)
