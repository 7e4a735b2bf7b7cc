"""The views of an output that must each be right. One sum over all of it would hide them.

A plain output has one view, the whole. Elements that are masked, or channels in another unit, can
be so large that they drown the rest, and then the rest gets views of its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.metrics.outputs import is_float, real_positions, sample_count
from quantsat.solver.samples.feeds import Feed

# Masks use -10,000 or less. Elements past this are masked if none lies in the decade below it.
_MASKED = 5000.0
# Channels are in different units if their powers are this far apart, with none in between.
_POWER_GAP = 30
_POWER_GAP_OF_SCORES = 100
# Fewer quiet channels than this share are features that seldom fire, not a quantity of their own.
_LEAST_SHARE = 1 / 8
_FEWEST_ELEMENTS = 8
_RUNS_NAMED = 3


@dataclass(frozen=True)
class View:
    output: str
    is_float: bool = True
    ceiling: float | None = None
    """Elements of this magnitude or more are left out."""
    axis: int | None = None
    channels: tuple[int, ...] = ()

    @property
    def label(self) -> str | None:
        if self.axis is None:
            return "the elements that are not masked" if self.ceiling else None
        runs = np.split(self.channels, np.flatnonzero(np.diff(self.channels) > 1) + 1)
        named = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
        more = ", ..." if named[_RUNS_NAMED:] else ""
        return f"{', '.join(named[:_RUNS_NAMED])}{more} of axis {self.axis}"

    def of(self, array: Array) -> Array:
        """Samples that the views were not found on may have fewer channels."""
        if self.axis is None or self.axis >= array.ndim:
            return array
        channels = [each for each in self.channels if each < array.shape[self.axis]]
        return array.take(channels, self.axis)

    def shows(self, array: Array) -> Array:
        """Which of the float model's elements count as signal."""
        return np.asarray(np.abs(array) < (self.ceiling or np.finfo(array.dtype).max / 2))


def views_of(output: str, seen: Sequence[tuple[Feed, Array]], *, has_rows: bool) -> Iterator[View]:
    """`seen` is the output on a few batches. With `has_rows`, its first axis lists detections."""
    if not all(is_float(array) for _, array in seen):
        yield View(output, is_float=False)
        return
    yield (whole := View(output))
    if _is_masked([array for _, array in seen]):
        yield (whole := View(output, ceiling=_MASKED))
    for axis in _channel_axes(seen, has_rows):
        if len(groups := _units(whole, [array for _, array in seen], axis)) > 1:
            yield from (View(output, True, whole.ceiling, axis, tuple(each)) for each in groups)


def _is_masked(arrays: Sequence[Array]) -> bool:
    edges = 0, _MASKED / 10, _MASKED, np.inf
    sizes = (np.abs(array[np.isfinite(array)], dtype=np.float64) for array in arrays)
    small, between, large = np.sum([np.histogram(each, edges)[0] for each in sizes], axis=0)
    return bool(small and large and not between)


def _channel_axes(seen: Sequence[tuple[Feed, Array]], has_rows: bool) -> list[int]:
    """The axes whose size never changes, and that hold neither samples nor padded positions."""
    if len({array.ndim for _, array in seen}) > 1:
        return []
    first = int(has_rows or any(sample_count(array, feed) > 1 for feed, array in seen))
    if any(real_positions(array, feed) is not None for feed, array in seen):
        first = 2
    sizes = list(zip(*(array.shape for _, array in seen), strict=True))
    return [axis for axis in range(first, len(sizes)) if min(sizes[axis]) == max(sizes[axis]) > 1]


def _units(whole: View, arrays: Sequence[Array], axis: int) -> list[list[int]]:
    """The channels along an axis, in groups of like size."""
    size = arrays[0].shape[axis]
    rows = np.concatenate([np.moveaxis(array, axis, -1).reshape(-1, size) for array in arrays])
    if len(rows) < _FEWEST_ELEMENTS:
        return []
    shown = whole.shows(rows)
    powers = np.zeros(size)
    alive = shown.any(0)
    powers[alive] = rows[:, alive].var(0, np.float64, where=shown[:, alive])
    low, high = (each(0, initial=0, where=shown) for each in (rows.min, rows.max))
    alive &= powers > 1e-10 * np.square(np.maximum(high, -low), dtype=np.float64)
    fewest = max(alive.sum() * _LEAST_SHARE, 1)
    # Scores between 0 and 1 have one unit, however rare some of their classes are.
    is_score = alive & (low >= 0) & (high <= 1)
    groups = []
    if not (others := alive & ~is_score).any():
        return []
    if (
        is_score.sum() >= fewest
        and _POWER_GAP_OF_SCORES * powers[is_score].mean() < powers[others].mean()
    ):
        groups, alive = [np.flatnonzero(is_score)], others
    order = np.flatnonzero(alive)[np.argsort(powers[alive], kind="stable")]
    cuts = np.flatnonzero(powers[order[1:]] > _POWER_GAP * powers[order[:-1]]) + 1
    groups += np.split(order, cuts[cuts >= fewest])
    return [sorted(group.tolist()) for group in groups]
