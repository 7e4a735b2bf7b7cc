"""A flat numbering of everything that a pick can contain.

A *factor* is a choice or a link. An *entry* is an option of a choice, or a pair of options of a
link. A pick contains exactly one entry of each factor, and its totals are sums over those entries.
Choices come before links, and a link's pairs are in row-major order.
"""

import numpy as np
from numpy.typing import NDArray

from quantsat.ir.errors import LimitError

Indices = NDArray[np.intp]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

MAX_ENTRIES = 20_000_000


def starts_of(lengths: Indices) -> Indices:
    """Where each of several runs starts when they are laid end to end."""
    return np.cumsum(lengths) - lengths


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """`range(start, start + length)` for each start and length, end to end."""
    numbers = np.repeat(starts - starts_of(lengths), lengths)
    numbers += np.arange(len(numbers))
    return numbers


class Layout:
    def __init__(self, option_counts: list[int], links: list[tuple[int, int]]) -> None:
        counts = np.array(option_counts, dtype=np.intp)
        self.choices = len(counts)
        self.options = int(counts.sum())
        self.first, self.second = np.array(links, dtype=np.intp).reshape(-1, 2).T
        self.lengths: Indices = np.concatenate([counts, counts[self.first] * counts[self.second]])
        self.entries = int(self.lengths.sum())
        if self.entries > MAX_ENTRIES:
            raise LimitError(
                f"the options, and the pairs of options of linked choices, number "
                f"{self.entries:,}; the limit is {MAX_ENTRIES:,}"
            )
        self.starts = starts_of(self.lengths)
        self.factor_of: Indices = np.repeat(np.arange(len(self.lengths)), self.lengths)

        heights = counts[self.first]
        widths = np.repeat(counts[self.second], heights)
        self.first_option: Indices = np.repeat(ranges(self.starts[self.first], heights), widths)
        """For each pair, the entry of its first option."""
        self.second_option = ranges(np.repeat(self.starts[self.second], heights), widths)

    def entries_of(self, picks: Indices) -> Indices:
        """The entries of a pick, given the position of each choice's option."""
        pairs = picks[self.first] * self.lengths[self.second] + picks[self.second]
        positions: Indices = np.concatenate([picks, pairs])
        return self.starts + positions

    def spanned_by(self, options: Mask) -> Mask:
        """These options, and every pair of them."""
        return np.concatenate([options, options[self.first_option] & options[self.second_option]])

    def options_in(self, entries: Mask) -> Mask:
        """The options that are among these entries, alone or in a pair."""
        options, pairs = entries[: self.options].copy(), entries[self.options :]
        options[self.first_option[pairs]] = options[self.second_option[pairs]] = True
        return options

    def counts(self, entries: Mask) -> Indices:
        """How many of these entries each factor has."""
        return np.add.reduceat(entries, self.starts, dtype=np.intp)
