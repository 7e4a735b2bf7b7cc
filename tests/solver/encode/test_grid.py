from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quantsat.ir.types import FloatType
from quantsat.solver.encode.grid import covering_grid, quantized_type
from quantsat.solver.ranges import Range
from quantsat.solver.targets import Format

FORMATS = st.sampled_from(
    [Format(bits=8), Format(bits=8, signed=False), Format(bits=2), Format(bits=8, limit=64)]
)
ENDS = st.floats(-(2.0**100), 2.0**100, width=32) | st.integers(-300, 300).map(float)


def by_brute_force(range_, format):
    """The scale that each zero point needs, exactly, and the best of them."""
    first, last = format.storage_range
    extents = Fraction(max(-range_.low, 0)), Fraction(max(range_.high, 0))
    candidates = []
    for zero_point in range(first, last + 1):
        sides = list(zip(extents, (zero_point - first, last - zero_point), strict=True))
        if all(steps for extent, steps in sides if extent):
            candidates.append((max(e / steps for e, steps in sides if e), zero_point))
    return min(candidates)


@pytest.mark.parametrize("repeat", range(3))
@given(ENDS, ENDS, FORMATS)
def test_the_scale_is_the_smallest_and_the_zero_point_the_lowest(repeat, one, other, format):
    range_ = Range(*sorted([one, other * 7**repeat]))
    if any(range_):
        scale, zero_point = by_brute_force(range_, format)
        assert covering_grid(range_, format) == (pytest.approx(scale, rel=1e-15, abs=0), zero_point)


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2),
    FORMATS | st.sampled_from([Format(bits=16), Format(bits=16, symmetric=True)]),
)
def test_every_range_is_covered(ends, format):
    scale, zero_point = covering_grid(Range(*sorted(ends)), format)
    low, high = (scale * (end - zero_point) for end in format.storage_range)
    assert scale > 0
    assert low <= min(*ends, 0) <= max(*ends, 0) <= high


def test_a_tie_goes_to_the_lower_zero_point():
    assert covering_grid(Range(-1, 1), Format(bits=8)) == (1 / 127, -1)


def test_a_scale_is_a_positive_number_of_the_expressed_type():
    grid = covering_grid(Range(0, 1e-9), Format(bits=8))
    assert quantized_type(Format(bits=8), FloatType("f16"), [grid]).scales == (2.0**-24,)
