"""Typed IR for LiteRT, and for targets of a user's own."""

import numpy as np
import pytest

from quantsat.ir.errors import InputError
from quantsat.ir.formats import mlir
from quantsat.solver.errors import ConflictError
from tests.iree import iree_opt
from tests.solver.infer.programs import Inferred, target_file

X = np.array([[-1, 0.3], [0.7, 1]])
LAYER = """
    func @f(%x: T) -> T
      %a = stats %x [-1.0, 1.0]
      %w = const [[0.01, -2.0], [0.02, 1.0]]
      %hinted = stats %w [-2.0, 1.0]
      %c = const [0.25, -0.5] : tensor<2xf32>
      %b = stats %c [-0.5, 0.25] : tensor<2xf32>
      %y = dense %a {} %b
      %r = stats %y [-4.0, 4.0]
      return %r
"""


@pytest.mark.parametrize("weights", ["%w", "%hinted"])
@pytest.mark.parametrize(("target", "bits"), [("litert-int8", 8), ("litert-16x8", 16)])
def test_litert_has_symmetric_weights_and_a_bias_at_the_product_scale(target, bits, weights):
    done = Inferred(LAYER.format(weights), target=target)
    input, weight, bias = done.operand_types("y")
    assert done.bits("y") == [input.storage.width] == [bits]
    assert (weight.storage_range, weight.zero_points) == ((-127, 127), (0,))
    assert weight.scales == pytest.approx([2 / 127])
    assert (bias.storage.width, bias.scales) == (32, (input.scales[0] * weight.scales[0],))
    assert len(done.named("quant.qcast")) == 1
    assert done.report.size_ratio == (4 + 8) / (16 + 8)
    assert done.error(X) < 0.05


@pytest.mark.parametrize(
    ("op", "reason"), [("div", "no kernel for fxpmath.real_div_ew"), ("matmul", "is not constant")]
)
def test_only_litert_int8_forbids_float_ops(op, reason):
    program = f"""
        func @f(%x: T) -> T
          %a = stats %x [1.0, 2.0]
          %y = {op} %a %a
          %r = stats %y [0.0, 8.0]
          return %r
    """
    with pytest.raises(ConflictError, match=reason):
        Inferred(program, target="litert-int8")
    assert Inferred(program, target="litert-16x8").bits("y") == [None]


def test_a_call_is_no_float_op():
    program = LAYER.format("%w") + "    func @g(%x: T) -> T\n"
    program += "      %z = func.call %x {callee = @f}\n      return %z"
    assert Inferred(program, target="litert-int8").bits("y") == [8]


def by_channel(folder, axis):
    return target_file(
        folder,
        float_ops="last-resort",
        formats={
            "u8": {"bits": 8, "signed": False},
            "w": {"bits": 8, "weights": True, "granularity": "channel", "axis": axis},
            "bias": {"bits": 32, "scale_from": "operands"},
        },
        rules=[
            {
                "ops": ["fxpmath.real_matmul_bias"],
                "kernels": [
                    {"name": "integer", "operands": ["u8", "w", "bias"], "results": ["u8"]}
                ],
            }
        ],
    )


@pytest.mark.parametrize("weights", ["%w", "%hinted"])
def test_weights_and_their_bias_by_channel(tmp_path, weights):
    done = Inferred(LAYER.format(weights), target=by_channel(tmp_path, -1))
    input, weight, bias = done.operand_types("y")
    assert (weight.axis, bias.axis) == (1, 0)
    assert weight.scales == pytest.approx([0.02 / 127, 2 / 128])
    assert bias.scales == pytest.approx(np.multiply(weight.scales, input.scales))
    assert len(done.named("quant.qcast")) == 1
    assert done.error(X) < 0.05
    iree_opt(mlir.write(done.module))


def test_a_bias_cannot_follow_input_channels(tmp_path):
    done = Inferred(LAYER.format("%w"), target=by_channel(tmp_path, 0))
    assert done.bits("y") == [None]
    assert "does not run along the channels of %w" in done.reasons


@pytest.mark.parametrize(("op", "axis"), [("mul", 1), ("add", None)])
def test_axis_statistics_hold_for_a_cluster_that_is_one_tensor(tmp_path, op, axis):
    channels = "axisStats = dense<[[0.0, 1.0], [0.0, 4.0]]> : tensor<2x2xf32>, axis = 1"
    formats = {"i8": {"bits": 8, "granularity": "channel"}}
    program = f"""
        func @f(%x: T) -> T
          %a = stats %x [0.0, 4.0], {channels}
          %y = {op} %a %a
          %r = stats %y [0.0, 16.0]
          return %r
    """
    done = Inferred(program, target=target_file(tmp_path, extends="fxpmath", formats=formats))
    type = done.operand_types("y")[0]
    assert type.axis == axis
    assert type.scales == pytest.approx([1 / 255, 4 / 255] if axis else [16 / 255])
    assert done.error(np.abs(X) * [1, 4]) < 0.15
    assert Inferred(program).operand_types("y")[0].axis is None


@pytest.mark.parametrize(("high", "bits"), [("1.0", 8), ("2.0", None)])
def test_a_fixed_scale_must_cover_the_range(tmp_path, high, bits):
    kernel = {"name": "q7", "operands": ["q7"], "results": ["q7"]}
    target = target_file(
        tmp_path,
        float_ops="last-resort",
        formats={"q7": {"bits": 8, "scale": 1 / 128}},
        rules=[{"ops": ["fxpmath.real_mul_ew"], "kernels": [kernel]}],
    )
    program = f"""
        func @f(%x: T) -> T
          %a = stats %x [-1.0, 1.0]
          %y = mul %a %a
          %r = stats %y [0.0, {high}]
          return %r
    """
    assert Inferred(program, target=target).bits("y") == [bits]


def test_no_rule_can_change_a_signature(tmp_path):
    rules = [{"ops": ["func.return"], "kernels": [{"name": "i8", "operands": ["i8"]}]}]
    target = target_file(tmp_path, extends="fxpmath", rules=rules)
    assert "only the rewrite expressed-only" in Inferred(LAYER.format("%w"), target=target).reasons


def test_an_onnx_op_is_refused():
    with pytest.raises(InputError, match="with samples"):
        Inferred("func @f(%x: T) -> T\n  %y = onnx.Relu %x\n  return %y")
