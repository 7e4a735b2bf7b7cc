"""Each rule of the target fxpmath, where it applies and where it just does not."""

import subprocess
import sys

import numpy as np
import pytest

from quantsat.ir.errors import InputError
from quantsat.ir.formats import json
from quantsat.ir.tensors import constant_value, resource_attribute
from quantsat.ir.types import F32
from quantsat.solver.infer import PASS
from tests.ir.shorthand import apply
from tests.solver.infer.programs import Inferred, build, check, covered

# The ranges [-128, 127], [-64, 63.5] and [0, 510] have exact scales.
ONE, HALF, TWO = "Q8(1.0)", "Q8(0.5)", "Q8(2.0:-128)"
X = np.array([[-1, 0.3], [0.7, 1]])


def test_the_reference_types():
    done = Inferred("""
        func @f(%x: T) -> T
          %a = stats %x [-6.123, 3.45]
          %w = const [[-0.797852993, 0.1], [0.3, 0.800239]]
          %y = matmul %a %w
          %r = stats %y [-8.0, 8.0]
          return %r
    """)
    found = [
        (str(type.storage), *type.scales, *type.zero_points) for type in done.operand_types("y")
    ]
    assert found == [
        ("i8", pytest.approx(0.037564418067230126, rel=1e-14), 35),
        ("i8", pytest.approx(0.006282307031586424, rel=1e-14), -1),
    ]
    assert done.error(X) < 0.1


SCALED = """
    func @f(%x: T) -> T
      %a = stats %x [-128.0, 127.0]
      %w = const [[-64.0, 1.0], [2.0, 63.5]]
      %y = {} %a %w
      %r = stats %y [0.0, 510.0]
      return %r
"""


@pytest.mark.parametrize("op", ["mul", "div", "matmul"])
def test_a_product_has_free_scales(op):
    report = check(
        SCALED.format(op),
        f"""
        func @f(%x: T) -> T
          %a = qcast %x : {ONE}
          %i = const [[-128, 2], [4, 127]] : T<i8>
          %w = scast %i : {HALF}
          %y = {op} %a %w : {TWO}
          %r = dcast %y
          return %r
        """,
    )
    assert (report.size_ratio, report.skipped, report.notes) == (0.25, [], [])
    assert [each.value for each in report.types] == ["x", "a", "w", "y", "r"]


def test_hints_and_float_constants_can_stay():
    check(
        SCALED.format("mul"),
        f"""
        func @f(%x: T) -> T
          %q = qcast %x : {ONE}
          %a = stats %q [-128.0, 127.0] : {ONE}
          %c = const [[-64.0, 1.0], [2.0, 63.5]]
          %w = qcast %c : {HALF}
          %y = mul %a %w : {TWO}
          %s = stats %y [0.0, 510.0] : {TWO}
          %r = dcast %s
          return %r
        """,
        fold_constants=False,
        remove_statistics=False,
    )


def test_a_later_run_can_finish_the_job():
    done = Inferred(SCALED.format("mul"), fold_constants=False, remove_statistics=False)
    assert "already quantized" in apply(PASS, done.module).notes[0]
    assert not done.named("quant.stats")
    assert len(done.named("quant.scast")) == 1


def test_a_product_with_no_range_for_its_result_stays_wholly_float():
    report = check("""
        func @f() -> T
          %w = const 2.0
          %y = mul %w %w
          return %y
    """)
    assert report.skipped[0].reason == "stays float: %y has no range"


@pytest.mark.parametrize("op", ["add", "sub"])
def test_a_sum_couples_its_operands_and_result(op):
    check(
        f"""
        func @f(%x: T) -> T
          %a = stats %x [-128.0, 50.0]
          %w = const 60.0
          %y = {op} %a %w
          %r = stats %y [-100.0, 127.0]
          return %r
        """,
        f"""
        func @f(%x: T) -> T
          %a = qcast %x : {ONE}
          %i = const 60 : T<i8>
          %w = scast %i : {ONE}
          %y = {op} %a %w : {ONE}
          %r = dcast %y
          return %r
        """,
    )


@pytest.mark.parametrize(("op", "range"), [("add", [-1, 5]), ("sub", [-4, 3])])
def test_a_sum_without_statistics_does_not_saturate(op, range):
    done = Inferred(f"""
        func @f(%x: T, %z: T) -> T
          %a = stats %x [-1.0, 2.0]
          %b = stats %z [0.0, 3.0]
          %y = {op} %a %b
          return %y
    """)
    assert covered(done.type("y")) == pytest.approx(range, abs=0.03)


def test_a_constant_lends_no_range():
    check("""
        func @f(%x: T) -> T
          %w = const 0.5
          %y = add %x %w
          return %y
    """)


def test_statistics_lend_their_range_and_the_report_says_so():
    done = Inferred("""
        func @f(%x: T, %z: T) -> T
          %y = add %x %z
          %r = stats %y [-4.0, 4.0]
          return %r
    """)
    assert done.bits("y") == [8]
    assert done.report.notes[0].endswith("coupled to: %x, %z.")


def test_a_bias_has_the_scale_of_the_result():
    check(
        """
        func @f(%x: T) -> T
          %a = stats %x [-128.0, 127.0]
          %b = const [1000.0, -6.0] : tensor<2xf32>
          %y = dense %a %a %b
          %r = stats %y [0.0, 510.0]
          return %r
        """,
        f"""
        func @f(%x: T) -> T
          %a = qcast %x : {ONE}
          %i = const [500, -3] : tensor<2xi32>
          %b = scast %i : tensor<2x!quant.uniform<i32:f32, 2.0>>
          %y = dense %a %a %b : {TWO}
          %r = dcast %y
          return %r
        """,
    )


def test_a_bias_that_overflows_keeps_its_op_float():
    done = Inferred("""
        func @f(%x: T) -> T
          %a = stats %x [-1.0, 1.0]
          %b = const 1.0e+12
          %y = dense %a %a %b
          %r = stats %y [0.0, 1.0]
          return %r
    """)
    assert done.operand_types("y") == [F32] * 3
    assert "%b does not fit the format bias" in done.reasons


@pytest.mark.parametrize("remove_statistics", [True, False])
@pytest.mark.parametrize("bias", ["%c", "%hinted"])
def test_each_user_of_a_bias_rounds_the_original(bias, remove_statistics):
    done = Inferred(
        f"""
        func @f(%x: T) -> (T, T, T)
          %a = stats %x [-128.0, 127.0]
          %c = const 5.0
          %hinted = stats %c [0.0, 5.0]
          %y = dense %a %a {bias}
          %r = stats %y [-64.0, 63.5]
          %z = dense %a %a {bias}
          %s = stats %z [-128.0, 127.0]
          %big = const 1000.0
          %t = add %c %big
          return %r %s %t
        """,
        remove_statistics=remove_statistics,
        min_sqnr=-100,
    )
    integers = (done.op(id).operands[2].producer.operands[0].producer for id in "yz")
    assert [constant_value(op, done.module)[0, 0] for op in integers] == [10, 5]


def test_a_shared_constant_is_stored_once():
    done = Inferred("""
        func @f(%x: T) -> (T, T)
          %a = stats %x [-1.0, 1.0]
          %w = const [[0.1, 0.2], [0.3, 0.4]]
          %y = mul %a %w {clamp_min = -1.0, clamp_max = 1.0}
          %z = matmul %a %w {clamp_min = -2.0, clamp_max = 2.0}
          return %y %z
    """)
    assert len(done.named("arith.constant")) == 1
    assert done.error(X) < 0.02


MOVED = """
    func @f(%x: T) -> T
      %a = stats %x [-128.0, 127.0]
      %y = {} %a {{permutation = array<i64: 1, 0>}}
      return %y
"""


def test_a_value_identity_op_works_on_storage():
    check(
        MOVED.format("stablehlo.transpose"),
        f"""
        func @f(%x: T) -> T
          %a = qcast %x : {ONE}
          %i = scast %a : T<i8>
          %y = stablehlo.transpose %i {{permutation = array<i64: 1, 0>}} : T<i8>
          %q = scast %y : {ONE}
          %r = dcast %q
          return %r
        """,
    )


def test_an_op_with_no_rule_stays_float():
    report = check(
        MOVED.format("my.transpose"),
        f"""
        func @f(%x: T) -> T
          %a = qcast %x : {ONE}
          %d = dcast %a
          %y = my.transpose %d {{permutation = array<i64: 1, 0>}}
          return %y
        """,
    )
    assert "no rule for my.transpose" in report.skipped[0].reason


def test_an_operand_takes_the_input_of_a_dcast_of_its_own_type_only():
    program = """
        func @f(%x: {0}) -> T
          %d = dcast %x
          %a = stats %d [-128.0, 127.0]
          return %a
    """
    check(program.format(ONE), f"func @f(%x: {ONE}) -> T\n  %d = dcast %x\n  return %d")
    assert len(Inferred(program.format(HALF)).named("quant.qcast")) == 1


@pytest.mark.parametrize(("key", "is_coupled"), [("k", True), ("other", False)])
def test_references_with_one_key_share_range_and_width(key, is_coupled):
    done = Inferred(
        f"""
        func @f(%x: T) -> T
          %a = stats %x [-1.0, 2.0]
          %one = quant.coupled_ref %a {{coupledKey = "k"}}
          return %one
        func @g(%x: T) -> T
          %a = stats %x [-3.0, 1.0]
          %two = quant.coupled_ref %a {{coupledKey = "{key}"}}
          return %two
        """,
        remove_statistics=False,
        pin=["one=i16"],
    )
    assert (done.type("one") == done.type("two")) == is_coupled
    assert done.bits("two") == [16 if is_coupled else 8]
    assert covered(done.type("one")) == pytest.approx([-3 if is_coupled else -1, 2], abs=1e-3)


def test_a_reference_takes_its_range_from_the_option():
    program = """
        func @f(%x: T) -> T
          %a = quant.stats_ref %x {statsKey = "in"}
          return %a
    """
    after = f"func @f(%x: T) -> T\n  %q = qcast %x : {HALF}\n  %d = dcast %q\n  return %d"
    check(program, after, statistics={"in": [-64, 63.5]})
    report = check(program, statistics={"out": [0, 1]}, remove_statistics=False)
    assert "lacks its statsKey" in report.skipped[0].reason


@pytest.mark.parametrize(
    ("clamp", "hint", "range"),
    [
        ("clamp_min = 0.0, clamp_max = 6.0", "stats %y [-9.0, 4.0]", [0, 4]),
        ("clamp_min = 0.0", "stats %y [-9.0, 9.0]", [0, 9]),
        ("clamp_max = 1.0", "stats %y [-9.0, 9.0]", [-9, 1]),
        ("clamp_min = 2.0, clamp_max = 6.0", "stats %y [-9.0, -4.0]", [0, 2]),
        ("clamp_min = -1.0, clamp_max = 6.0", 'quant.coupled_ref %y {coupledKey = "k"}', [-1, 6]),
        ("clamp_min = 0.0", 'quant.coupled_ref %y {coupledKey = "k"}', None),
    ],
)
def test_a_clamp_cuts_the_result_and_its_hints(clamp, hint, range):
    done = Inferred(
        f"""
        func @f(%x: T) -> T
          %a = stats %x [-3.0, 3.0]
          %y = mul %a %a {{{clamp}}}
          %r = {hint}
          return %r
        """,
        remove_statistics=False,
    )
    assert done.type("y") == done.type("r")
    assert (done.bits("y")[0] and covered(done.type("y"))) == pytest.approx(range, abs=0.05)


@pytest.mark.parametrize(
    ("before", "after", "bits"),
    [
        ("stats %x [-8.0, 8.0]", "stablehlo.reshape %y", 8),
        ("stablehlo.reshape %x", "stats %y [-8.0, 8.0]", 8),
        ("stablehlo.reshape %x", "stablehlo.reshape %y", None),
    ],
)
def test_a_clamp_never_narrows_the_operands(before, after, bits):
    done = Inferred(f"""
        func @f(%x: T) -> T
          %a = {before}
          %w = const 5.0
          %y = add %a %w {{clamp_min = 0.0, clamp_max = 6.0}}
          %r = {after}
          return %r
    """)
    assert done.bits("y") == [bits]
    assert done.error(3 * X) < 0.1


@pytest.mark.parametrize(
    "type", ["f32", "tensor<f32>", "vector<4xf32>", "tensor<0xf32>", "tensor<3xf16>", "bf16", "f64"]
)
@pytest.mark.parametrize("value", ["0.0", "-2.5"])
def test_constants_of_every_kind_have_a_range(type, value):
    done = Inferred(f"""
        func @f() -> {type}
          %c = const {value} : {type}
          %y = add %c %c : {type}
          return %y
    """)
    assert done.bits("y") == [8]
    assert not done.named("quant.qcast")
    assert "0x" in type or done.error() < 0.03


def test_a_splat_is_never_spelt_out():
    type = "tensor<1000000x1000000xf32>"
    done = Inferred(f"func @f() -> {type}\n  %c = const 1.0 : {type}\n  return %c")
    assert done.op("c").attribute("value") == "dense<127> : tensor<1000000x1000000xi8>"


def test_a_resource_is_replaced_by_its_integers():
    module = build(SCALED.format("mul"))
    constant = next(op for op in module.walk() if op.name == "arith.constant")
    array = constant_value(constant, module)
    constant.set_attribute("value", resource_attribute(module, array, "weights"))
    apply(PASS, module)
    assert [bytes(each.data) for each in module.resources.values()] == [b"\x80\x02\x04\x7f"]


@pytest.mark.parametrize(
    "value",
    [
        "dense<0xFF800000>",
        "dense<0x7FC00000>",
        "dense_resource<__elided__>",
        "sparse<[[0, 0]], [1.0]>",
    ],
)
def test_a_constant_with_no_finite_range_keeps_its_cluster_float(value):
    report = check(
        f"""
        func @f(%x: T) -> T
          %a = stats %x [-1.0, 1.0]
          %mask = arith.constant {{value = {value} : T}}
          %y = add %a %mask
          return %y
        """,
        remove_statistics=False,
    )
    assert {each.reason for each in report.skipped} == {"stays float: %mask has no finite range"}


@pytest.mark.parametrize(
    "type", ["tensor<2xf80>", "tensor<2xf8E5M2>", "tensor<2xf16>", "tensor<2xi32>"]
)
def test_a_type_that_cannot_express_the_range_is_left_alone(type):
    program = f"func @f(%x: {type}) -> {type}\n  %a = stats %x [0.0, 1.0e+9] : {type}\n  return %a"
    check(program, remove_statistics=False)


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("stats %x [2.0, 1.0]", "min 2 is above their max 1"),
        ("stats %x [0.0, 0x7F800000]", "not finite"),
        ("stats %x [0x7FC00000, 1.0]", "not finite"),
        ("quant.stats %x {layerStats = dense<1.0> : tensor<3xf32>}", "not 3 numbers"),
        ("stats %x [0.0, 1.0], axisStats = dense<1.0> : tensor<3x2xf32>, axis = 0", "3 ranges"),
        (
            "stats %x [0.0, 1.0], axisStats = dense<1.0> : tensor<2x2xf32>, a = 0",
            "attribute 'axis'",
        ),
        ('quant.stats_ref %x {statsKey = "bad"}', "min 1 is above their max 0"),
        ("mul %x %x {clamp_min = 1.0, clamp_max = 0.0}", "empty clamp"),
    ],
)
def test_bad_statistics_are_a_located_error_that_changes_nothing(op, message):
    module = build(f"func @f(%x: T) -> T\n  %a = stats %x [0.0, 1.0]\n  %y = {op}\n  return %y")
    before = json.write(module)
    with pytest.raises(InputError, match=message) as caught:
        PASS.run(module, PASS.options(statistics={"bad": [1, 0]}))
    assert caught.value.location.startswith("%y = ")
    assert json.write(module) == before


def test_the_pass_imports_only_what_it_needs():
    code = """
import sys
from quantsat.solver.infer import PASS
from tests.solver.infer.programs import build
PASS.run(build("func @f() -> T\\n  %c = const 1.0\\n  return %c"), PASS.options())
print(sorted({"onnx", "onnx_ir", "onnxruntime", "scipy", "pandas", "fastapi"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
