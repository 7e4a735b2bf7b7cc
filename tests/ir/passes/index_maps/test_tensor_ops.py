"""The ops of `tensor` and `chlo`, and StableHLO's dynamic ones."""

import numpy as np
import pytest

from tests.ir.passes.index_maps.checks import both_ways, entry, one_op, reached

DYNAMIC = -(2**63)


def window(offsets, sizes, strides):
    return f"{{static_offsets = {offsets}, static_sizes = {sizes}, static_strides = {strides}}}"


def numbered(*shape, first=0):
    return np.arange(np.prod(shape)).reshape(shape) + first


def overwritten(target, place, update):
    result = target.copy()
    result[place] = update
    return result


X, PART, ROW = numbered(4, 6), numbered(2, 3, first=100), numbered(3, first=100)
# Each op with its operands, and its result by numpy. No two elements are equal, and padding is -1.
MOVES = [
    ("tensor.collapse_shape %a {reassociation = [[0, 1]]}", [X], X.ravel()),
    ("tensor.expand_shape %a {reassociation = [[0], [1, 2, 3]]}", [X], X.reshape(4, 2, 1, 3)),
    ("tensor.collapse_shape %a {reassociation = []}", [numbered(1, 1)], np.array(0)),
    ("tensor.concat %a %b {dim = 1}", [X[:2], PART], np.hstack([X[:2], PART])),
    ("stablehlo.dynamic_reshape %a %b", [X, [8, 3]], X.reshape(8, 3)),
    (f"tensor.extract_slice %a {window([1, 0], [2, 3], [1, 2])}", [X], X[1:3, ::2]),
    (f"tensor.extract_slice %a %b {window([DYNAMIC, 1], [1, 4], [1, 1])}", [X, 2], X[2, 1:5]),
    ("stablehlo.real_dynamic_slice %a %b %c %d", [X, [1, 0], [4, 5], [1, 2]], X[1:, :5:2]),
    (
        f"tensor.pad %a %b {{static_low = [1, {DYNAMIC}], static_high = [0, 2]}}",
        [X, 3],
        np.pad(X, [(1, 0), (3, 2)], constant_values=-1),
    ),
    (
        "stablehlo.dynamic_broadcast_in_dim %a %b {broadcast_dimensions = [0, 1]}",
        [X[:1], [3, 6]],
        X[:1].repeat(3, 0),
    ),
    (
        f"tensor.insert_slice %a %b {window([0, 0], [2, 3], [1, 1])}",
        [PART, X[:2]],
        overwritten(X[:2], np.s_[:, :3], PART),
    ),
]
# The target counts as needed under the update too.
UPDATES = [
    (
        f"tensor.insert_slice %a %b %c {window([DYNAMIC, 1], [1, 3], [1, 2])}",
        [ROW, X, 2],
        overwritten(X, np.s_[2, 1::2], ROW),
    ),
    (
        "stablehlo.dynamic_update_slice %a %b %c %d",
        [X, PART, 1, 9],
        overwritten(X, np.s_[1:3, 3:], PART),
    ),
    ("tensor.insert %a %b %c %d", [np.array(100), X, 1, 2], overwritten(X, (1, 2), 100)),
]


@both_ways
@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize(("op", "operands", "result"), MOVES + UPDATES)
def test_each_element_comes_from_where_its_map_says(op, operands, result, is_dynamic, simplify):
    def type(value, may_be_dynamic):
        shape = ["?" if may_be_dynamic and is_dynamic else size for size in np.shape(value)]
        return "".join(f"{size}x" for size in shape) + "i32"

    values = dict(zip("abcd", operands, strict=False))
    arrays = {name: each for name, each in values.items() if isinstance(each, np.ndarray)}
    is_free = "static_sizes" not in op and "[]" not in op
    types = [type(each, name in arrays and is_free) for name, each in values.items()]
    report = one_op(op, *types, type(result, is_free), simplify=simplify)
    assert not report.skipped
    sizes = {name: each.shape for name, each in (arrays | {"y": result}).items()}
    for point in np.ndindex(result.shape):
        found = {
            each[index]
            for name, each in arrays.items()
            for index in reached(report, name, point, sizes, values)
        }
        spare = {X[point]} if any(op == each[0] for each in UPDATES) else set()
        assert found == {result[point]} - {-1} | spare


@pytest.mark.parametrize(
    ("op", "shapes", "expected"),
    [
        ("chlo.erfc %a", ["2xf32"] * 2, ["(d0) -> (d0)"]),
        (
            "chlo.broadcast_add %a %b",
            ["2x1xf32", "3xf32", "2x3xf32"],
            ["(d0, d1) -> (d0, 0)", "(d0, d1) -> (d1)"],
        ),
        (
            "chlo.broadcast_add %a %b {broadcast_dimensions = array<i64: 0>}",
            ["2x3xf32", "?xf32", "2x3xf32"],
            ["(d0, d1) -> (d0, d1)", "(d0, d1)[s0] -> (d0 mod s0)"],
        ),
        ("util.optimization_barrier %a", ["2xf32"] * 2, ["(d0) -> (d0)"]),
    ],
)
def test_elementwise_rules(op, shapes, expected):
    report = one_op(op, *shapes)
    assert [entry(report, name).maps for name in "ab"[: len(expected)]] == [[m] for m in expected]
