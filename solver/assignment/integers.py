"""Rows in exact whole numbers, cut into digits that are small enough for CP-SAT."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quantsat.solver.assignment.layout import Floats, Indices
from quantsat.solver.assignment.rows import Row

CONSTANT = -1
"""In place of a variable, for an entry that every pick has."""


@dataclass(frozen=True)
class IntegerRow:
    """The row's total is exactly `(offset + sum of weight * variable) * unit`."""

    variables: list[int]
    weights: list[int]
    """All positive. Those that break the limit by themselves are cut down to just past it."""
    offset: int
    unit: Fraction
    slack: int
    """The most that the weighted sum may be. Negative if no pick fits."""

    def digit(self, shift: int, bits: int | None = None) -> tuple[list[int], int]:
        """The weights and slack, without their low `shift` bits and with at most `bits` left."""
        mask = -1 if bits is None else (1 << bits) - 1
        return [weight >> shift & mask for weight in self.weights], self.slack >> shift & mask


def integer_row(row: Row, live: Indices, variables: Indices, factors: Indices) -> IntegerRow:
    """Restate a row over Boolean variables.

    `live` are positions in the row, `variables` holds the variable or CONSTANT for each of them,
    and `factors` holds each variable's factor, of whose variables exactly one is true.
    """
    numbers, unit = exact(row.values[live])
    weights = np.zeros(len(factors) + 1, dtype=object)
    np.add.at(weights, variables, numbers)
    offset, weights = weights[CONSTANT], weights[:CONSTANT]

    starts = np.flatnonzero(np.diff(factors, prepend=-1))
    least = np.minimum.reduceat(weights, starts)
    offset += least.sum()
    weights -= np.repeat(least, np.diff(starts, append=len(factors)))
    slack = np.maximum.reduceat(weights, starts).sum()
    if row.limit < math.inf:
        slack = min(slack, math.floor(Fraction(row.limit) / unit) - offset)
    used = np.flatnonzero(weights)
    capped = [min(weight, max(slack, 0) + 1) for weight in weights[used]]
    return IntegerRow(used.tolist(), capped, offset, unit, slack)


def exact(values: Floats) -> tuple[NDArray[Any], Fraction]:
    """Python integers, and the unit that they count."""
    ratios = [value.as_integer_ratio() for value in values.tolist()]
    denominator = max((own for _, own in ratios), default=1)
    numbers = [numerator * (denominator // own) for numerator, own in ratios]
    common = math.gcd(*numbers) or 1
    return np.array(numbers, dtype=object) // common, Fraction(common, denominator)
