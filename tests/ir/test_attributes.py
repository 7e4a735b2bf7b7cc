import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quantsat.ir import attributes as a
from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.types import FloatType


@pytest.mark.parametrize(
    ("reader", "text", "value"),
    [
        (a.as_int, "-12 : index", -12),
        (a.as_int, "0xFF", 255),
        (a.as_float, "1.500000e+00 : f32", 1.5),
        (a.as_float, "0xFF80 : bf16", -math.inf),
        (a.as_bool, "false", False),
        (a.as_string, r'"a\22\n\C3\A9"', 'a"\né'),
        (a.as_symbol, '@outer::@"in ner"', "outer::in ner"),
        (a.as_list, '[1, [2, 3], "x,]", (i1) -> i1]', ["1", "[2, 3]", '"x,]"', "(i1) -> i1"]),
        (a.as_list, "[affine_set<(d0) : (d0 >= 0)>, 1]", ["affine_set<(d0) : (d0 >= 0)>", "1"]),
        (a.as_dict, '{a = 1 : i8, "b c"}', {"a": "1 : i8", "b c": a.UNIT}),
        (a.as_ints, "array<i64>", []),
        (a.as_ints, "array<i32: 1, -2>", [1, -2]),
        (a.as_ints, "[-1 : index, 0 : index]", [-1, 0]),
        (a.as_ints, "dense<3> : tensor<2xi64>", [3, 3]),
        (a.as_floats, "array<f32: 1.0, 0x7F800000>", [1.0, math.inf]),
        (a.as_floats, "dense<[[0.5], [2.0]]> : tensor<2x1xbf16>", [0.5, 2.0]),
    ],
)
def test_readers(reader, text, value):
    assert reader(text) == value


@pytest.mark.parametrize(
    ("reader", "text"),
    [
        *[(a.as_int, "1.5"), (a.as_int, "9" * 5000), (a.as_float, '"1"'), (a.as_bool, "2")],
        *[(a.as_string, "x"), (a.as_string, r'"\q"'), (a.as_symbol, '"f"'), (a.as_list, "[1,]")],
        *[(a.as_list, "[1] [2]"), (a.as_dict, "{a, a}"), (a.as_ints, "dense<1.0> : tensor<f32>")],
    ],
)
def test_readers_refuse_other_kinds(reader, text):
    with pytest.raises(InputError):
        reader(text)


def test_a_huge_splat_is_not_listed():
    with pytest.raises(LimitError):
        a.as_ints("dense<1> : tensor<99999999999xi64>")


@given(st.text(), st.floats(allow_nan=False), st.lists(st.integers(-(2**63), 2**63 - 1)))
def test_what_is_written_reads_back(text, number, integers):
    assert a.as_string(a.string_attribute(text)) == text
    assert a.as_dict(a.dict_attribute({text: "1"})) == {text: "1"}
    assert a.as_float(a.float_attribute(number, FloatType("f64"))) == number
    assert a.as_ints(a.ints_attribute(integers)) == integers
