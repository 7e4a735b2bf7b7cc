"""Convolutions and pooling, against numpy arrays that are really padded and sliced."""

from random import Random

import numpy as np

from tests.ir.passes.index_maps.checks import Sources, both_ways, one_op, reached, traced
from tests.ir.tensor_programs import array, tensor


class Slide:
    """Random settings for one dimension, under which the window always fits somewhere."""

    def __init__(self, rng):
        self.size, self.window = rng.randint(4, 5), rng.randint(1, 2)
        self.stride, self.spread, self.dilation = (rng.randint(1, 2) for _ in range(3))
        self.low, self.high = rng.randint(-1, 2), rng.randint(0, 2)

    def windows(self, value, axis):
        """The array with each place of the window along `axis`, and its elements along the last."""
        rows = np.moveaxis(value, axis, 0)
        padded = np.full((20, *rows.shape[1:]), Sources())
        end = 5 + (len(rows) - 1) * self.spread + 1
        padded[5 : end : self.spread] = rows
        padded = np.moveaxis(padded[5 - self.low : end + self.high], 0, axis)
        reach = (self.window - 1) * self.dilation + 1
        every = np.lib.stride_tricks.sliding_window_view(padded, reach, axis)
        return every.take(range(0, every.shape[axis], self.stride), axis)[..., :: self.dilation]


def attributes(slides, **names):
    edges = [[each.low, each.high] for each in slides]
    lists = [f"{name} = {array(getattr(s, key) for s in slides)}" for key, name in names.items()]
    return f"{', '.join(lists)}, padding = dense<{edges}> : tensor<{len(slides)}x2xi64>"


@both_ways
def test_reduce_window(simplify):
    for rng in map(Random, range(40)):
        slides = [Slide(rng) for _ in range(2)]
        x = traced(tuple(each.size for each in slides))
        y = slides[1].windows(slides[0].windows(x, 0), 1).sum((2, 3))
        settings = attributes(
            slides,
            window="window_dimensions",
            stride="window_strides",
            spread="base_dilations",
            dilation="window_dilations",
        )
        op = f"stablehlo.reduce_window %a %b {{{settings}}}"
        report = one_op(op, tensor(x.shape), "i32", tensor(y.shape), simplify=simplify)
        for point in np.ndindex(y.shape):
            assert reached(report, "a", point) == y[point]


def labelled(shape, order, name):
    """A traced array that is stored in the layout `order`, seen in the usual one."""
    stored = traced(tuple(shape[axis] for axis in order))
    named = np.frompyfunc(lambda each: Sources((name, index) for index in each), 1, 1)(stored)
    return named.transpose(np.argsort(order))


@both_ways
def test_convolution(simplify):
    for rng in map(Random, range(40)):
        slides = [Slide(rng) for _ in range(2)]
        features, batches = rng.choice([(1, 1), (2, 1), (4, 1), (1, 2)])
        orders = [rng.sample(range(4), 4) for _ in range(3)]
        x = labelled((2, 4, *(each.size for each in slides)), orders[0], "a")
        kernel = labelled((4, 4 // features, *(each.window for each in slides)), orders[1], "b")
        patches = slides[1].windows(slides[0].windows(x, 2), 3)
        parts = np.split(patches, features, 1) if batches == 1 else np.split(patches, batches, 0)
        groups = [
            (part[:, None] * filters[:, :, None, None]).sum((2, 5, 6))
            for part, filters in zip(parts, np.split(kernel, len(parts)), strict=True)
        ]
        values = [x, kernel, np.concatenate(groups, 1)]
        *_, y = stored = [each.transpose(n) for each, n in zip(values, orders, strict=True)]
        layouts = [
            ", ".join(names[axis] for axis in order)
            for names, order in zip(["bf01", "oi01", "bf01"], orders, strict=True)
        ]
        settings = [
            "dimension_numbers = #stablehlo.conv<[{}]x[{}]->[{}]>".format(*layouts),
            f"feature_group_count = {features}, batch_group_count = {batches}",
            attributes(
                slides, stride="window_strides", spread="lhs_dilation", dilation="rhs_dilation"
            ),
        ]
        op = f"stablehlo.convolution %a %b {{{', '.join(settings)}}}"
        report = one_op(op, *(tensor(each.shape) for each in stored), simplify=simplify)
        for point in rng.sample(list(np.ndindex(y.shape)), 4):
            found = {(name, index) for name in "ab" for index in reached(report, name, point)}
            assert found == y[point]


def test_a_reversed_window_pairs_the_last_tap_with_the_first_element():
    layout = "#stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>"
    settings = f"dimension_numbers = {layout}, window_reversal = array<i1: true>"
    op = f"stablehlo.convolution %a %b {{{settings}}}"
    (step,) = one_op(op, "2x5x1xf32", "3x1x2xf32", "2x3x2xf32").steps
    assert [each.read.map.partition(" -> ")[2] for each in step.operands] == [
        "(d0, d1 - s0 + 2, 0)",
        "(s0, 0, d2)",
    ]
