"""A peak over time, of whose steps the solver is shown only those that turn out to matter.

With thousands of choices counted at once, a row for every step would be quadratic. So steps are
watched as picks overrun them. The best pick under some rows, if it fits all, is the best under all.
"""

import numpy as np

from quantsat.solver.assignment.integers import exact
from quantsat.solver.assignment.layout import Floats, Indices, Layout, ranges, starts_of
from quantsat.solver.assignment.rows import Row

# All steps are watched from the start if their rows take in each span this often, on average.
_FEW_AT_ONCE = 16
# A round adds rows that take in each span about this often, or doubles them if that is more.
_ROUND_SHARE = 2


class Timeline:
    def __init__(self, layout: Layout, spans: list[tuple[int, int, int]], values: Floats) -> None:
        """A span is a choice, and its first and last step. It has a value for each option."""
        self._layout, self._values = layout, values
        self._choices, first, last = np.array(spans, np.intp).reshape(-1, 3).T
        self._starts = starts_of(layout.lengths[self._choices])
        # Only where a span ends, and one has begun since the last end, is a group a largest one.
        ends = np.unique(last)
        steps = ends[np.unique(np.searchsorted(ends, first))]
        self._first, self._stop = np.searchsorted(steps, first), steps.searchsorted(last, "right")
        self._steps = len(steps)
        self._sizes = self._sums(np.ones(len(spans)))
        self._watched: dict[int, Row] = {}
        if self._sizes.sum() <= _FEW_AT_ONCE * len(spans):
            self._watch(np.arange(self._steps))

    @property
    def is_all_watched(self) -> bool:
        return len(self._watched) == self._steps

    @property
    def rows(self) -> list[Row]:
        """Those of the watched steps."""
        return list(self._watched.values())

    def reached(self, picked: Indices) -> float:
        return float(self._sums_of(picked).max(initial=0))

    def watch_overruns(self, picked: Indices, limit: float) -> bool:
        """Watch some of the steps at which a pick is past the limit. False if there is none."""
        sums = self._sums_of(picked)
        sums[list(self._watched)] = -np.inf  # Only rounding can put these past the limit.
        over = np.flatnonzero(sums > limit)
        if not len(over):
            return False
        room = max(_ROUND_SHARE * len(self._choices), self._sizes[list(self._watched)].sum())
        # Neighbouring steps have nearly the same row, so each stretch gives only its worst.
        stretches = np.array_split(over, min(int(room / self._sizes[over].mean()), len(over)))
        self._watch(np.array([stretch[sums[stretch].argmax()] for stretch in stretches]))
        return True

    def _watch(self, steps: Indices) -> None:
        """The steps are in order."""
        first, stop = np.searchsorted(steps, self._first), np.searchsorted(steps, self._stop)
        places = ranges(first, stop - first)
        spans = np.repeat(np.arange(len(first)), stop - first)[np.argsort(places, kind="stable")]
        groups = np.split(spans, np.bincount(places).cumsum()[:-1])
        self._watched |= zip(steps.tolist(), map(self._row, groups), strict=False)

    def _row(self, spans: Indices) -> Row:
        layout, choices = self._layout, self._choices[spans]
        factors, factor_of = np.unique(choices, return_inverse=True)
        starts, lengths = starts_of(layout.lengths[factors]), layout.lengths[choices]
        values = self._values[ranges(self._starts[spans], lengths)]
        sums = np.bincount(ranges(starts[factor_of], lengths), values).astype(np.float64)
        return Row(factors, ranges(layout.starts[factors], layout.lengths[factors]), starts, sums)

    def _sums_of(self, picked: Indices) -> Floats:
        options = picked[self._choices] - self._layout.starts[self._choices]
        return self._sums(self._values[self._starts + options])

    def _sums(self, values: Floats) -> Floats:
        """The sum at each step, given a value for each span. It is rounded only once."""
        numbers, unit = exact(values)
        changes = np.zeros(self._steps + 1, dtype=object)
        np.add.at(changes, self._first, numbers)
        np.subtract.at(changes, self._stop, numbers)
        return np.array(changes[:-1].cumsum() * unit.numerator / unit.denominator, np.float64)
