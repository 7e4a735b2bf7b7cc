"""Min-sum diffusion: moves weight between options and their pairs, and keeps every pick's total.

Afterwards each link nearly agrees with its choices on which options are good. A split bucket, whose
parts choose by themselves, then loses little of the bound.
"""

from typing import NamedTuple

import numpy as np

from quantsat.solver.assignment.layout import Floats, Indices, Layout, ranges, starts_of

ROUNDS = 20
# An option that has no allowed pair counts as this many times the largest weight.
_UNSUPPORTED = 16


class _Ends(NamedTuple):
    """One end of every link. A slot is one option of the choice at that end, in one link."""

    slot_of_pair: Indices
    option_of_slot: Indices
    sharers: Indices
    """For each option, the number of its slots, and one for itself."""


def diffuse(layout: Layout, entries: Indices, weights: Floats) -> tuple[Floats, float]:
    """New weights for these entries, and the sum of all that was moved, to bound rounding by.

    `entries` hold some options and, of some links, every pair of them. A forbidden pair has
    infinite weight.
    """
    count = int(np.searchsorted(entries, layout.options))
    sides = [
        _ends(layout, entries[:count], entries[count:], option_of_pair)
        for option_of_pair in (layout.first_option, layout.second_option)
    ]

    ceiling = _UNSUPPORTED * weights[np.isfinite(weights)].max()
    options, pairs = weights[:count], weights[count:].copy()
    moved = [np.zeros(len(side.option_of_slot)) for side in sides]
    for _ in range(ROUNDS):
        for (slot_of_pair, option_of_slot, sharers), total in zip(sides, moved, strict=True):
            least = np.full(len(option_of_slot), ceiling)
            np.minimum.at(least, slot_of_pair, pairs)
            options = (options + np.bincount(option_of_slot, least, count)) / sharers
            step = options[option_of_slot] - least
            pairs += step[slot_of_pair]
            total += step

    # Moving the totals at once rounds each weight only a few times.
    diffused = weights.copy()
    for side, total in zip(sides, moved, strict=True):
        diffused[:count] -= np.bincount(side.option_of_slot, total, count)
        diffused[count:] += total[side.slot_of_pair]
    return diffused, sum(float(np.abs(total).sum()) for total in moved)


def _ends(layout: Layout, options: Indices, pairs: Indices, option_of_pair: Indices) -> _Ends:
    """A link's pairs come together, and its first has the first option at both ends."""
    position = np.zeros(layout.options, dtype=np.intp)
    position[options] = np.arange(len(options))
    option = position[option_of_pair[pairs - layout.options]]
    starts = np.flatnonzero(np.diff(layout.factor_of[pairs], prepend=-1))
    first = option[starts]
    slots = np.maximum.reduceat(option, starts) - first + 1
    option_of_slot = ranges(first, slots)
    option += np.repeat(starts_of(slots) - first, np.diff(starts, append=len(pairs)))
    return _Ends(option, option_of_slot, np.bincount(option_of_slot, minlength=len(options)) + 1)
