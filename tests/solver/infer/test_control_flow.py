import numpy as np
import pytest

from quantsat.ir.errors import InputError
from tests.solver.infer.programs import Inferred, check, covered

X = np.array([[-1, 0.3], [0.7, 1]])


def test_every_operand_of_a_return_is_handled_by_itself():
    check(
        """
        util @f(%x: T, %z: T, %n: i32, %u: T) -> (T, i32, T, T)
          %a = stats %x [-128.0, 127.0]
          %b = stats %z [-64.0, 63.5]
          util.return %u %n %a %b
        """,
        """
        util @f(%x: T, %z: T, %n: i32, %u: T) -> (T, i32, T, T)
          %q = qcast %z : Q8(0.5)
          %p = qcast %x : Q8(1.0)
          %a = dcast %p
          %b = dcast %q
          util.return %u %n %a %b
        """,
    )


BRANCHES = """
    func @f(%x: T, %z: T, %which: i1) -> T
      %a = stats %x [-1.0, 1.0]
      %b = stats %z [0.0, 3.0]
      cf.cond_br %which %a %b ^join ^join {operandSegmentSizes = array<i32: 1, 1, 1>}
      ^exit
      return %y
      ^join(%v: T)
      %y = add %v %v
      cf.br ^exit
"""


def test_ranges_cross_branches_in_any_order_of_blocks():
    done = Inferred(BRANCHES)
    assert covered(done.type("y")) == pytest.approx([-2, 6], abs=0.03)
    assert max(done.error(X, X + 2, which) for which in (True, False)) < 0.07


def test_a_width_crosses_branches():
    done = Inferred(BRANCHES, pin=["y=i16"], remove_statistics=False)
    assert done.type("a") == done.type("b") == done.type("y")


CALLS = """
    func @twice(%v: T) -> T
      %y = add %v %v
      return %y
    func @f(%x: T, %z: T) -> (T, T)
      %a = stats %x [-1.0, 1.0]
      %b = stats %z [0.0, 3.0]
      %c = func.call %a {callee = @twice}
      %d = func.call %b {callee = @twice}
      %e = add %d %a
      return %c %e
"""


def test_ranges_and_widths_cross_calls_both_ways():
    done = Inferred(CALLS, pin=["e=i16"])
    assert done.type("y") == done.type("e")
    assert covered(done.type("y")) == pytest.approx([-3, 7], abs=1e-3)
    assert done.error(X, X + 2) < 1e-3


def test_nothing_is_known_of_what_a_declaration_returns():
    done = Inferred("""
        func @outside(%v: T) -> T
        func @f(%x: T) -> T
          %a = stats %x [-1.0, 1.0]
          %c = func.call %a {callee = @outside}
          %y = add %c %c
          return %y
    """)
    assert done.bits("y") == [None]


def test_a_function_in_a_nested_module_is_quantized():
    done = Inferred("""
        builtin.module
          func @f(%x: T) -> T
            %a = stats %x [-1.0, 1.0]
            my.region
              %y = add %a %a
              my.yield %y
            return %a
    """)
    assert done.bits("y") == [8]


LOOP = """
    func @f(%x: T, %again: i1) -> T
      %a = stats %x [-1.0, 1.0]
      cf.br %a ^loop
      ^loop(%sum: T)
      %y = add %sum %a {}
      %r = {}
      cf.cond_br %again %r ^loop ^exit {{operandSegmentSizes = array<i32: 1, 1, 0>}}
      ^exit
      return %r
"""


@pytest.mark.parametrize(
    ("clamp", "hint", "range"),
    [
        ("", "stats %y [-5.0, 5.0]", [-5, 5]),
        ("{clamp_min = -20.0, clamp_max = 20.0}", "stablehlo.reshape %y", [-20, 20]),
    ],
)
def test_a_bounded_loop_is_quantized(clamp, hint, range):
    assert covered(Inferred(LOOP.format(clamp, hint)).type("y")) == pytest.approx(range, abs=0.2)


@pytest.mark.parametrize("clamp", ["", "{clamp_min = 0.0}"])
def test_a_sum_that_grows_in_a_loop_stays_float(clamp):
    report = check(LOOP.format(clamp, "stablehlo.reshape %y"), remove_statistics=False)
    assert "has no finite range" in report.skipped[0].reason


@pytest.mark.parametrize("max_rounds", [0, 5])
def test_ranges_that_have_not_settled_are_an_error(max_rounds):
    with pytest.raises(InputError, match=f"did not settle within {max_rounds} rounds"):
        Inferred(LOOP.format("", "stablehlo.reshape %y"), max_rounds=max_rounds)


def test_a_long_chain_of_calls_settles_at_once():
    chain = "".join(
        f"func @g{n + 1}(%x: T) -> T\n  %y = func.call %x {{callee = @g{n}}}\n  return %y\n"
        for n in range(40)
    )
    done = Inferred(
        f"func @g0(%x: T) -> T\n  %sum = add %x %x\n  return %sum\n{chain}"
        "func @f(%x: T) -> T\n  %a = stats %x [0.0, 1.0]\n  %y = func.call %a {callee = @g40}\n"
        "  return %y",
        max_rounds=2,
    )
    assert covered(done.type("sum")) == pytest.approx([0, 2])
