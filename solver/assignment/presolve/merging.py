"""Tied choices as one choice, whose options are the names that they all have.

A link has an entry for every pair of its choices' options. That suits a tie between a few options,
but between thousands it would take gigabytes.
"""

import numpy as np

from quantsat.solver.assignment.demands import Merge
from quantsat.solver.assignment.layout import Indices, Layout, Mask, ranges, starts_of
from quantsat.solver.assignment.rows import Row

_NOWHERE = -1


class Merged:
    """A smaller layout, and the way there and back. Each entry has one image there, or none."""

    def __init__(self, layout: Layout, labels: Indices, merges: list[Merge]) -> None:
        """`labels` has a number for each option, which is the same for options of one name."""
        hosts = _hosts(layout.choices, merges)
        of_options = np.column_stack([hosts[layout.factor_of[: layout.options]], labels])
        keys, key_of, holders = np.unique(
            of_options, axis=0, return_inverse=True, return_counts=True
        )
        common = holders == np.bincount(hosts)[keys[:, 0]]
        counts = np.bincount(keys[common, 0], minlength=hosts.max() + 1)
        options = np.where(common, np.cumsum(common) - 1, _NOWHERE)[key_of]

        ends = np.column_stack([hosts[layout.first], hosts[layout.second]])
        is_kept = ends[:, 0] != ends[:, 1]
        self.is_possible = bool(counts.all())
        """False if some tied choices have no name in common."""
        self.layout = Layout(counts.tolist(), ends[is_kept].tolist())
        self._image = np.concatenate([options, self._pairs(layout, options, ends, is_kept)])

    def alive(self, alive: Mask) -> Mask:
        merged = np.ones(self.layout.entries, dtype=np.bool_)
        merged[self._image[~alive & (self._image != _NOWHERE)]] = False
        return merged

    def row(self, row: Row) -> Row:
        layout, images = self.layout, self._image[row.entries]
        images, values = images[images != _NOWHERE], row.values[images != _NOWHERE]
        factors = np.unique(layout.factor_of[images])
        entries = ranges(layout.starts[factors], layout.lengths[factors])
        sums = np.zeros(len(entries))
        np.add.at(sums, np.searchsorted(entries, images), values)
        return Row(factors, entries, starts_of(layout.lengths[factors]), sums, row.limit)

    def original(self, picked: Indices) -> Indices:
        return np.flatnonzero(np.isin(self._image, picked))

    def _pairs(self, layout: Layout, options: Indices, ends: Indices, is_kept: Mask) -> Indices:
        """A link within a merged choice becomes part of that choice's options."""
        first, second = options[layout.first_option], options[layout.second_option]
        images = np.where(first == second, first, _NOWHERE)
        link = layout.factor_of[layout.options :] - layout.choices
        kept = is_kept[link] & (first != _NOWHERE) & (second != _NOWHERE)
        link, starts = link[kept], self.layout.starts
        row, column = first[kept] - starts[ends[link, 0]], second[kept] - starts[ends[link, 1]]
        factor = self.layout.choices + np.cumsum(is_kept)[link] - 1
        images[kept] = starts[factor] + row * self.layout.lengths[ends[link, 1]] + column
        return images


def _hosts(choices: int, merges: list[Merge]) -> Indices:
    """For each choice, the number of the merged one. Groups that overlap become one."""
    from networkx.utils import UnionFind  # Slow to import, and few tables need it.

    joined: UnionFind[int] = UnionFind()
    for group in (group for merge in merges for group in merge.groups):
        joined.union(*group)
    leaders = np.arange(choices)
    for members in joined.to_sets():
        leaders[list(members)] = min(members)
    return np.unique(leaders, return_inverse=True)[1]
