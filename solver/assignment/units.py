"""The units in which the solver counts one kind of amount."""

import math
from fractions import Fraction

import numpy as np

from quantsat.solver.assignment.layout import Floats

# A limit that misses a total by only this share of it was meant to equal it.
_LIMIT_ROUNDING = 1e-14
# Totals of costs that are not short decimals count as equal within this share.
_RESOLUTION = 1e-10
_MOST_DECIMALS = 15


class Units:
    """Short decimals such as 0.1 are held as whole numbers of their last digit, so that they add up
    exactly as written. Rows, totals and bounds inside the solver are all in those units.
    """

    def __init__(self, written: Floats) -> None:
        scale = _decimal_scale(written)
        self.whole = scale is not None
        self._scale = scale or 1

    def of(self, written: Floats) -> Floats:
        return np.rint(written * self._scale) if self.whole else written

    def limit(self, written: float) -> float:
        """A user's limit in the solver's units."""
        if not self.whole:
            return written + abs(written) * _LIMIT_ROUNDING
        exact = Fraction(written) * self._scale
        rounding = min(abs(exact) * _LIMIT_ROUNDING, 0.5)
        return float(math.floor(exact + Fraction(rounding)))

    def written(self, total: float) -> float:
        """A total in the user's units."""
        return total / self._scale

    def better_than(self, total: float, gap: float = 0) -> float:
        """The largest total that beats this one by more than a relative gap."""
        gap = max(gap - 1e-15, 0)  # So that rounding cannot put the gap reached past the gap asked.
        if self.whole:
            return total - math.floor(gap * abs(total)) - 1
        return math.nextafter(total - max(gap, _RESOLUTION) * abs(total), -math.inf)

    def gap(self, total: float, bound: float) -> float:
        """How far, relatively, a total may be above the least, given a bound on the least."""
        if bound > self.better_than(total):
            return 0
        return (total - (math.ceil(bound) if self.whole else bound)) / abs(total) if total else 1


def _decimal_scale(values: Floats) -> int | None:
    """The least power of ten that makes every value whole and keeps every sum exact."""
    magnitude = np.abs(values).sum()
    for scale in (10**digits for digits in range(_MOST_DECIMALS + 1)):
        # A fraction needs digits to spare, or the rounding of a limit would reach its last one.
        if magnitude * scale >= (2**53 if scale == 1 else 2**46):
            break
        if np.array_equal(np.rint(values * scale) / scale, values):
            return int(scale)
    return None
