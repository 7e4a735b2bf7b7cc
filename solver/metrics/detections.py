"""Outputs that list detections. Noise changes their order and number, so they are matched up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from quantsat.ir.core import Value
from quantsat.ir.interfaces import Trait, has_trait
from quantsat.ir.tensors import Array
from quantsat.solver.metrics.outputs import ByOutput, is_float
from quantsat.solver.read.program import Program
from quantsat.solver.read.values import values_read
from quantsat.solver.samples.feeds import Feed

# Rows are the same detection if their squared distance is below this share of the columns' powers.
_FURTHEST = 0.05
# Wider rows are masks or features, whose columns share one unit.
_MOST_COLUMNS = 16
# Matching takes the square of this in memory.
_MOST_ROWS = 4096


class Selected(NamedTuple):
    """The outputs that follow from picking some of a tensor's elements by their values."""

    ordered: set[str]
    """Those whose rows are the picked ones."""
    dependent: set[str]


def selected_outputs(program: Program) -> Selected:
    ordered: set[Value] = set()
    dependent: set[Value] = set()
    for op in program.entry:
        read = set(values_read(op))
        selects = any(has_trait(each, Trait.SELECTS) for each in op.walk())
        if selects or not dependent.isdisjoint(read):
            dependent.update(op.results)
        if selects or not (ordered.isdisjoint(read) or has_trait(op, Trait.MIXES_ROWS)):
            ordered.update(op.results)
    outputs = list(zip(program.output_names, program.outputs, strict=True))
    return Selected(
        *({n for n, value in outputs if value in each} for each in (ordered, dependent))
    )


@dataclass(frozen=True)
class Detections:
    """Outputs that each have one row for every detection."""

    axes: dict[str, int]
    """The axis of each one's rows."""
    scales: dict[str, Array]
    """What a float output's columns are multiplied by, to weigh alike in a distance."""
    counts: list[str]
    """Integer outputs beside them that only count or index them."""

    @classmethod
    def among(cls, selected: Selected, seen: Sequence[tuple[Feed, ByOutput]]) -> Self | None:
        """`seen` has the outputs of a few single feeds."""
        rows = {name: _rows_of(name, seen) for name in seen[0][1] if name in selected.dependent}
        listed = (found for name, found in rows.items() if found and name in selected.ordered)
        lengths = next((found[1] for found in listed), None)
        axes = {name: found[0] for name, found in rows.items() if found and found[1] == lengths}
        floats = [name for name in axes if is_float(seen[0][1][name])]
        if not floats or max(lengths or ()) > _MOST_ROWS:
            return None
        tables = {
            name: np.concatenate([_as_rows(outputs[name], axes[name]) for _, outputs in seen])
            for name in floats
        }
        counts = [
            name for name, found in rows.items() if not found and not is_float(seen[0][1][name])
        ]
        return cls(axes, {name: _scales(table) for name, table in tables.items()}, counts)

    def as_rows(self, outputs: ByOutput) -> ByOutput:
        """The outputs, with each list of detections as a matrix."""
        return {
            name: _as_rows(array, self.axes[name]) if name in self.axes else array
            for name, array in outputs.items()
            if name not in self.counts
        }

    def matched(self, expected: ByOutput, actual: ByOutput) -> tuple[ByOutput, ByOutput, Array]:
        """Both `as_rows`, cut to the detections that they share.

        The third result has the number of rows with no partner, and of all rows: shape [2, 1].
        """
        from scipy.optimize import linear_sum_assignment  # Slow to import, and seldom needed.

        first = next(iter(self.axes))
        shape = len(expected[first]), len(actual[first])
        distances = np.zeros(shape)
        for name in self.axes:
            distances += self._distances(name, expected[name], actual[name], shape)
        distances = np.fmin(distances / len(self.scales), _FURTHEST)
        rows, partners = linear_sum_assignment(distances)
        is_near = distances[rows, partners] < _FURTHEST

        def cut(outputs: ByOutput, kept: Array) -> ByOutput:
            return outputs | {name: outputs[name][kept[is_near]] for name in self.axes}

        missed = np.array([[sum(shape) - 2 * is_near.sum()], [sum(shape)]], np.float64)
        return cut(expected, rows), cut(actual, partners), missed

    def _distances(self, name: str, ours: Array, theirs: Array, shape: tuple[int, int]) -> Array:
        if (len(ours), len(theirs)) != shape or ours.shape[1] != theirs.shape[1]:
            return np.full(shape, np.inf)
        if name not in self.scales:
            return np.where((ours[:, None] == theirs).all(2), 0, np.inf)
        ours, theirs = ours * self.scales[name], theirs * self.scales[name]
        squares = np.square(ours).sum(1)[:, None] + np.square(theirs).sum(1) - 2 * ours @ theirs.T
        return np.asarray(squares / max(ours.shape[1], 1))


def _rows_of(name: str, seen: Sequence[tuple[Feed, ByOutput]]) -> tuple[int, list[int]] | None:
    """The first axis that is more than a batch of one, and its length on each feed."""
    shapes = [outputs[name].shape for _, outputs in seen]
    for axis, lengths in enumerate(zip(*shapes, strict=False)):
        if set(lengths) != {1}:
            is_even = len({shape[axis + 1 :] for shape in shapes}) == 1
            return (axis, list(lengths)) if is_even else None
    return None


def _as_rows(array: Array, axis: int) -> Array:
    return array.reshape(math.prod(array.shape[: axis + 1]), math.prod(array.shape[axis + 1 :]))


def _scales(table: Array) -> Array:
    axis = 0 if table.shape[1] <= _MOST_COLUMNS else None
    deviations = np.nan_to_num(table.std(axis, np.float64)) if len(table) else np.zeros(())
    return np.asarray(1 / np.where(deviations > 0, deviations, 1))
