"""The power of an output's signal: how much it varies from sample to sample."""

import numpy as np

from quantsat.ir.tensors import Array


class Spread:
    """The variance of rows around their mean row, or around one number if their lengths differ."""

    def __init__(self) -> None:
        # For each length: the number of rows, their mean, and their squared distances from it.
        self._by_length: dict[int, tuple[int, Array, float]] = {}

    def add(self, rows: Array) -> None:
        if not rows.size:
            return
        rows = rows.astype(np.float64)
        own = rows.mean(0)
        count, mean, squares = self._by_length.get(rows.shape[1], (0, own, 0.0))
        total = count + len(rows)
        squares += (
            np.square(rows - own).sum() + np.square(own - mean).sum() * count * len(rows) / total
        )
        self._by_length[rows.shape[1]] = (total, mean + (own - mean) * len(rows) / total, squares)

    def power(self) -> float:
        """For rows that do not vary it is their mean square, and 0 if they are all zero."""
        groups = self._by_length.values()
        elements = sum(count * mean.size for count, mean, _ in groups)
        if not elements:
            return 0.0
        within = sum(squares for _, _, squares in groups)

        def around(centre: float) -> float:
            between = sum(count * np.square(mean - centre).sum() for count, mean, _ in groups)
            return float(within + between) / elements

        if len(groups) > 1:
            return around(sum(count * mean.sum() for count, mean, _ in groups) / elements)
        varies = within / elements > 1e-12 * around(0)
        return within / elements if varies else around(0)
