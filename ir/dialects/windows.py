"""StableHLO's ops that slide a window over a padded tensor: `convolution` and `reduce_window`."""

import re
from dataclasses import dataclass

from quantsat.ir.attributes import as_int, as_ints
from quantsat.ir.core import Operation
from quantsat.ir.dialects.shapes import expect_shape, ranked_shape
from quantsat.ir.syntax import ParseError, excerpt

_LAYOUTS = re.compile(r"#stablehlo\.conv<\[([^][]*)\]x\[([^][]*)\]->\[([^][]*)\]>")


@dataclass(frozen=True)
class Slide:
    """How a window moves along one dimension."""

    stride: int
    dilation: int
    """The distance between the window's elements."""
    padding: tuple[int, int, int]
    """Low, high and interior, as `pad` has them."""


@dataclass(frozen=True)
class Convolution:
    """A layout names each dimension: `b`atch, `f`eature, `i`nput, `o`utput, or a spatial number."""

    input: list[str]
    kernel: list[str]
    output: list[str]
    slides: list[Slide]
    reversals: list[int]
    feature_groups: int
    batch_groups: int


def convolution(op: Operation) -> Convolution:
    if len(op.operands) != 2 or len(op.results) != 1:
        raise op.error("needs 2 operands and 1 result")
    layouts = op.read("dimension_numbers", _layouts)
    spatial = [str(axis) for axis in range(len(layouts[0]) - 2)]
    values = [*op.operands, op.result]
    for layout, others, value in zip(layouts, ("bf", "io", "bf"), values, strict=True):
        if sorted(layout) != sorted([*spatial, *others]):
            raise op.error("has 'dimension_numbers' that do not name each dimension once")
        expect_shape(op, value, [None] * len(layout))
    features, batches = (op.read(f"{kind}_group_count", as_int, 1) for kind in ("feature", "batch"))
    if min(features, batches) < 1:
        raise op.error("needs at least one group")
    slides = _slides(op, len(spatial), "lhs_dilation", "rhs_dilation")
    reversals = _numbers(op, "window_reversal", len(spatial), 0)
    input, kernel, output = layouts
    return Convolution(input, kernel, output, slides, reversals, features, batches)


def reduced_windows(op: Operation) -> list[tuple[int, Slide]]:
    """For each dimension of a `reduce_window`, the window's size and its way along."""
    count, rank = len(op.results), len(ranked_shape(op, op.results[0]))
    if len(op.operands) != 2 * count:
        raise op.error("needs an input and an initial value for each result")
    for value in *op.operands[:count], *op.results:
        expect_shape(op, value, [None] * rank)
    sizes = _numbers(op, "window_dimensions", rank, 1)
    return list(zip(sizes, _slides(op, rank, "base_dilations", "window_dilations"), strict=True))


def _slides(op: Operation, rank: int, of_input: str, of_window: str) -> list[Slide]:
    strides, spreads, dilations = (
        _numbers(op, name, rank, 1) for name in ("window_strides", of_input, of_window)
    )
    if min([*strides, *spreads, *dilations], default=1) < 1:
        raise op.error("needs strides and dilations of at least 1")
    edges = _numbers(op, "padding", 2 * rank, 0)
    return [
        Slide(strides[n], dilations[n], (edges[2 * n], edges[2 * n + 1], spreads[n] - 1))
        for n in range(rank)
    ]


def _numbers(op: Operation, name: str, count: int, default: int) -> list[int]:
    numbers = op.read(name, as_ints, list[int]()) or [default] * count
    if len(numbers) != count:
        raise op.error(f"needs {count} numbers in '{name}', not {len(numbers)}")
    return numbers


def _layouts(text: str) -> list[list[str]]:
    if not (found := _LAYOUTS.fullmatch("".join(text.split()))):
        raise ParseError(f"expected layouts such as [b, 0, f]x[0, i, o], found {excerpt(text)}")
    return [layout.split(",") for layout in found.groups()]
