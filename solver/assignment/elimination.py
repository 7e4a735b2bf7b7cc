"""Finds the least sum of small tables over shared variables, by dynamic programming.

The plan depends only on the tables' shapes, and is compiled to index arrays. Solving again for
new values then takes a few numpy calls for each level of the plan.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np

from quantsat.solver.assignment.buckets import Bucket, Scope, plan_buckets
from quantsat.solver.assignment.layout import Floats, Indices, ranges, starts_of


class _Level:
    """Buckets that do not depend on each other. Their joint tables are laid end to end."""

    def __init__(
        self,
        buckets: list[Bucket],
        cell_maps: list[Indices],
        starts: Indices,
        lengths: Indices,
        sizes: list[int],
    ) -> None:
        self.results = np.array([bucket.result for bucket in buckets])
        self.inputs = np.array([table for bucket in buckets for table in bucket.inputs])
        self.widths = np.array([sizes[bucket.scope[-1]] for bucket in buckets])
        self.bucket_of_input = np.repeat(np.arange(len(buckets)), [len(b.inputs) for b in buckets])

        result_lengths = lengths[self.results]
        self.result_cells = ranges(starts[self.results], result_lengths)
        self.run_lengths = np.repeat(self.widths, result_lengths)
        """Each result cell is the least of a run of joint cells."""
        self.run_starts = starts_of(self.run_lengths)

        joint_lengths = result_lengths * self.widths
        joint_starts = starts_of(joint_lengths)
        term_counts = joint_lengths[self.bucket_of_input]
        sources = np.concatenate(cell_maps) + np.repeat(starts[self.inputs], term_counts)
        self.term_source = sources.astype(np.int32)
        """Each term adds one input cell to one joint cell. Terms take most of the memory."""
        self.term_joint = ranges(joint_starts[self.bucket_of_input], term_counts).astype(np.int32)

        self._run_offsets = joint_starts - starts[self.results] * self.widths
        self._term_offsets = starts_of(term_counts) - joint_starts[self.bucket_of_input]
        self._bucket_of_candidate = np.repeat(np.arange(len(buckets)), self.widths)
        self._candidate_starts = starts_of(self.widths)
        self._candidate_steps = ranges(np.zeros_like(self.widths), self.widths)

    def trace(self, joint: Floats, values: Floats, chosen: Indices) -> None:
        """Given the chosen cell of each result, choose the input cells that it came from."""
        cells = chosen[self.results]
        runs = cells * self.widths + self._run_offsets
        candidates = runs[self._bucket_of_candidate] + self._candidate_steps
        candidates[joint[candidates] > values[cells][self._bucket_of_candidate]] = len(joint)
        best = np.minimum.reduceat(candidates, self._candidate_starts)
        chosen[self.inputs] = self.term_source[best[self.bucket_of_input] + self._term_offsets]


@dataclass(frozen=True)
class Sweep:
    """The least sum for one set of values, and the working that led to it."""

    least: float
    values: Floats
    joints: list[Floats]


class Elimination:
    """Tables are given by their scopes. Their cells are numbered end to end, row-major."""

    def __init__(self, sizes: list[int], scopes: list[Scope], most_cells: int) -> None:
        @cache
        def cell_map(shape: Scope, axes: Scope) -> Indices:
            """For each cell of a joint table, the cell of an input that lies along `axes`."""
            grid = np.indices(shape, sparse=True)
            cells = np.ravel_multi_index([grid[a] for a in axes], [shape[a] for a in axes])
            return np.broadcast_to(cells, shape).ravel()

        self._given = len(scopes)
        scopes = list(scopes)
        depths = [0] * len(scopes)
        buckets: dict[int, list[Bucket]] = defaultdict(list)
        cell_maps: dict[int, list[Indices]] = defaultdict(list)
        for bucket in plan_buckets(sizes, scopes, most_cells):
            depth = 1 + max([depths[table] for table in bucket.inputs])
            depths.append(depth)
            buckets[depth].append(bucket)
            shape, axis = tuple([sizes[variable] for variable in bucket.scope]), bucket.scope.index
            cell_maps[depth] += [
                cell_map(shape, tuple(map(axis, scopes[t]))) for t in bucket.inputs
            ]

        lengths = np.array([math.prod([sizes[v] for v in scope]) for scope in scopes], np.intp)
        self._starts = starts_of(lengths)
        self._given_cells = int(lengths[: self._given].sum())
        self._result_cells = int(lengths[self._given :].sum())
        self._roots = self._starts[np.array([not scope for scope in scopes], dtype=np.bool_)]
        self._levels = [
            _Level(buckets[depth], cell_maps[depth], self._starts, lengths, sizes)
            for depth in sorted(buckets)
        ]
        self.terms = sum(len(level.term_source) + 2000 for level in self._levels)
        """The size of one sweep, with the fixed cost of each level."""

    def sweep(self, cells: Floats) -> Sweep:
        values = np.concatenate([cells, np.empty(self._result_cells)])
        joints: list[Floats] = []
        for level in self._levels:
            joint = np.bincount(level.term_joint, values.take(level.term_source))
            values[level.result_cells] = np.minimum.reduceat(joint, level.run_starts)
            joints.append(joint.astype(np.float64, copy=False))
        return Sweep(float(values[self._roots].sum()), values, joints)

    def best_cells(self, sweep: Sweep) -> Indices:
        """The cell of each table in a least sum."""
        chosen = self._starts.copy()
        for level, joint in zip(self._levels[::-1], sweep.joints[::-1], strict=True):
            level.trace(joint, sweep.values, chosen)
        return chosen[: self._given]

    def regrets(self, sweep: Sweep) -> Floats:
        """For each cell, how far the least sum that uses it is above the least of all."""
        regrets = np.full(len(sweep.values), np.inf)
        regrets[self._roots] = 0
        for level, joint in zip(self._levels[::-1], sweep.joints[::-1], strict=True):
            least = np.nan_to_num(sweep.values[level.result_cells], posinf=0)
            above = joint - np.repeat(least, level.run_lengths)
            above += np.repeat(regrets[level.result_cells], level.run_lengths)
            np.minimum.at(regrets, level.term_source, above[level.term_joint])
        return regrets[: self._given_cells]
