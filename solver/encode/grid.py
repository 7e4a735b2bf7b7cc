"""The scale and zero point that cover a range."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import ml_dtypes

from quantsat.ir.tensors import numpy_dtype
from quantsat.ir.types import FloatType, IntegerType, QuantizedType
from quantsat.solver.ranges import Range
from quantsat.solver.targets import Format

# Any scale covers a range of zero width. A fine one still resolves a bias that is derived from it.
_EMPTY_RANGE_SCALE = 2.0**-16


class Grid(NamedTuple):
    scale: float
    zero_point: int


def covering_grid(range: Range, format: Format) -> Grid:
    """The smallest scale for which an integer zero point covers the range and 0.

    The scale that a zero point needs falls for the range's low end and rises for its high end as
    the zero point grows, so the best is one of the two integers around where they cross.
    """
    if format.scale is not None:
        return Grid(format.scale, format.zero_point)
    first, last = format.storage_range
    below, above = max(-range.low, 0.0), max(range.high, 0.0)
    if below == above == 0:
        return Grid(_EMPTY_RANGE_SCALE, 0)

    def scale_at(zero_point: int) -> float:
        return max(_step(below, zero_point - first), _step(above, last - zero_point))

    zero_point = 0
    if not (format.symmetric or format.weights):
        crossing = first + (last - first) / (1 + above / below) if below else first
        start = min(max(math.floor(crossing), first + bool(below)), last - 1)
        zero_point = min(max(start - 1, first), start, start + 1, key=scale_at)
    scale = scale_at(zero_point)
    # The division may have rounded down.
    covers = scale * (zero_point - first) >= below and scale * (last - zero_point) >= above
    return Grid(scale if covers else math.nextafter(scale, math.inf), zero_point)


def _step(extent: float, steps: int) -> float:
    if steps == 0:
        return math.inf if extent else 0.0
    return extent / steps


@cache
def positive_numbers(type: FloatType) -> Range:
    """The least and the greatest, which a scale of this expressed type must lie between."""
    info = ml_dtypes.finfo(numpy_dtype(type))  # type: ignore[no-untyped-call]
    return Range(float(info.smallest_subnormal), float(info.max))


def quantized_type(
    format: Format, expressed: FloatType, grids: Sequence[Grid], axis: int | None = None
) -> QuantizedType:
    least = positive_numbers(expressed).low
    low, high = format.storage_range if format.limit else (None, None)
    return QuantizedType(
        IntegerType(format.bits),
        format.signed,
        expressed,
        tuple(max(grid.scale, least) for grid in grids),
        tuple(grid.zero_point for grid in grids),
        axis,
        low,
        high,
    )
