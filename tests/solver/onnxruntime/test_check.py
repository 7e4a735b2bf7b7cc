import numpy as np
import pytest
from onnx import TensorProto
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from quantsat.solver.backends.onnxruntime.check import check_model
from quantsat.solver.targets import load_target
from tests.onnx_models import Builder


@pytest.fixture
def b():
    return Builder()


@pytest.fixture
def messages(b, tmp_path):
    def check(output, target):
        b.output(output)
        report = check_model(b.save(tmp_path), load_target(target))
        return "\n".join(f"{found.op}: {found.message}" for found in report.violations)

    return check


def flagged(path, target):
    return {found.op: found.message for found in check_model(path, load_target(target)).violations}


def quantized_by_onnx_runtime(b, folder, **options):
    x = b.Relu(b.Conv(b.input(1, 8, 6, 6), b.filters(8, 8, 3, 3), b.normal(8), pads=[1] * 4))
    x = b.Add(b.Conv(x, b.filters(8, 8, 1, 1), b.normal(8)), x)
    x = b.Concat(x, b.Sigmoid(x), axis=1)
    x = b.Flatten(b.GlobalAveragePool(b.MaxPool(x, kernel_shape=[2, 2])))
    b.output(b.MatMul(b.Gemm(x, b.filters(16, 16), b.normal(16), transB=1), b.matrix(16, 4)))
    feeds = iter([b.feed() for _ in range(4)])

    class Feeds(quantization.CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    path = folder / "quantized.onnx"
    quantization.quantize_static(b.save(folder), path, Feeds(), **options)
    return path


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form", QuantFormat)
def test_onnx_runtime_s_full_range_weights_need_vnni(b, tmp_path, form, per_channel):
    options = {
        "quant_format": form,
        "per_channel": per_channel,
        "activation_type": QuantType.QUInt8,
    }
    path = quantized_by_onnx_runtime(b, tmp_path, **options)
    found = flagged(path, "onnxruntime")
    assert len(found) == 3
    assert all(
        "allows -64 to 64, beyond which the kernel can saturate" in m for m in found.values()
    )
    assert not flagged(path, "onnxruntime-vnni")
    path = quantized_by_onnx_runtime(Builder(), tmp_path, reduce_range=True, **options)
    assert not flagged(path, "onnxruntime")


def test_onnx_runtime_s_default_suits_arm_and_saturates_on_x86(b, tmp_path):
    path = quantized_by_onnx_runtime(b, tmp_path)
    assert "saturate" in flagged(path, "onnxruntime")["onnx.Conv"]
    assert not flagged(path, "onnxruntime-arm")
    assert "fixes it at 0.00390625" in flagged(path, "litert-int8")["onnx.Sigmoid"]


def test_onnx_runtime_s_dynamic_form_needs_vnni(b, tmp_path):
    b.output(b.MatMul(b.input("n", 16), b.matrix(16, 16)))
    quantization.quantize_dynamic(b.save(tmp_path), path := tmp_path / "quantized.onnx")
    assert "saturate" in flagged(path, "onnxruntime")["onnx.MatMulInteger"]
    assert not flagged(path, "onnxruntime-vnni")
    assert flagged(path, "litert-int8").keys() == {"onnx.MatMulInteger", "onnx.Cast", "onnx.Mul"}


def rounded(b, x, scale=0.5, zero_point=0, dtype=np.int8):
    parameters = scale, dtype(zero_point)
    return b.DequantizeLinear(b.QuantizeLinear(x, *parameters), *parameters)


SCALES = np.array([0.1, 0.2, 0.3, 0.4], np.float32)


def convolution(b, axis=0, bias_scale=SCALES / 2, lowest=-127, zero_point=0, dtype=np.int8):
    weight = np.full((4, 4, 1, 1), lowest, np.int8)
    weight = b.DequantizeLinear(weight, SCALES, np.full(4, zero_point, np.int8), axis=axis)
    bias = b.DequantizeLinear(np.ones(4, np.int32), bias_scale, axis=0)
    y = b.Conv(rounded(b, b.input(1, 4, 2, 2), dtype=dtype), weight, bias)
    return rounded(b, b.Relu(y), dtype=dtype)


def test_a_right_convolution_with_a_fused_clamp_passes(b, messages):
    assert not messages(convolution(b), "litert-int8")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (
            {"axis": 1},
            "scales along axis 1, but the format 'w8' has them along the output channels",
        ),
        ({"bias_scale": SCALES}, "the bias has the scale [0.1, 0.2, 0.3, ...], but the input's"),
        ({"lowest": -128}, "integers from -128 to -128, but the format 'w8' allows -127 to 127"),
        ({"zero_point": 3}, "the weight has the zero point 3"),
        ({"dtype": np.uint8}, "operand 0 has the type ui8, but the format 'activation' is i8"),
    ],
)
def test_each_fault_of_a_convolution_is_named(b, messages, fault, message):
    assert message in messages(convolution(b, **fault), "litert-int8")


def test_gemm_s_channel_axis_follows_its_transposition(b, messages):
    weight = b.DequantizeLinear(np.ones((4, 4), np.int8), SCALES, axis=1)
    x = rounded(b, b.input(1, 4), dtype=np.uint8)
    y = b.Add(b.Gemm(x, weight), b.Gemm(x, weight, transB=1))
    assert messages(b.MatMul(x, b.Transpose(weight)), "onnxruntime").count("along axis") == 2
    assert messages(y, "litert-int8").count("runs in float") == 4


def test_weights_are_found_behind_constant_expressions(b, messages):
    halves = b.Cast(np.full((4, 4), 50, np.uint8), to=TensorProto.INT32)
    weight = b.Cast(b.Add(halves, halves), to=TensorProto.INT8)
    x = b.Reshape(rounded(b, b.input(2, 2), dtype=np.uint8), [1, 4])
    y = b.MatMul(x, b.DequantizeLinear(weight, b.Mul(SCALES, 2.0), axis=1))
    assert "integers from 100 to 100" in messages(y, "onnxruntime")


def test_coupled_ops_need_equal_parameters_in_either_form(b, messages):
    x = rounded(b, b.input(1, 1, 4, 4))
    x = rounded(b, b.Concat(x, rounded(b, x, zero_point=1), axis=1))
    x = b.MaxPool(b.QuantizeLinear(x, 0.5, np.int8(0)), kernel_shape=[2, 2])
    assert messages(b.DequantizeLinear(x, 0.25, np.int8(0)), "litert-int8").splitlines() == [
        "onnx.Concat: operand 0 and operand 1 must share scale and zero point, "
        "but have 0.5, 0 and 0.5, 1",
        "onnx.MaxPool: operand 0 and result 0 must share scale and zero point, "
        "but have 0.5, 0 and 0.25, 0",
    ]


@pytest.mark.parametrize("target", ["litert-int8", "onnxruntime"])
def test_float_ops_at_any_depth_break_only_an_integer_target(b, messages, target):
    x = rounded(b, b.Erf(rounded(b, b.input(1, 4))))
    with b.subgraph() as branch:
        b.output(b.MatMul(b.Reshape(x, b.Concat([1], [4], axis=0)), b.matrix(4, 4)))
    found = messages(b.If(b.input(dtype=bool), then_branch=branch, else_branch=branch), target)
    if target == "onnxruntime":
        assert not found
    else:
        assert "forbids: the target has no kernel for onnx.Erf" in found
        assert "onnx.MatMul: runs in float" in found
        assert "Concat" not in found


@pytest.mark.parametrize(("block_size", "message"), [(64, ""), (16, "blocks of 16")])
def test_packed_blocks_are_read(b, messages, block_size, message):
    packed = b.random.integers(0, 256, (4, 64 // block_size, block_size // 2), np.uint8)
    attributes = {"K": 64, "N": 4, "bits": 4, "block_size": block_size, "domain": "com.microsoft"}
    y = b.MatMulNBits(b.input(1, 64), packed, b.normal(256 // block_size), **attributes)
    found = messages(y, "onnxruntime")
    assert message in found if message else not found


def test_the_rules_come_from_the_target_file(b, tmp_path, messages):
    (tmp_path / "own.yaml").write_text(
        "{name: own, extends: litert-int8, formats: {w8: {bits: 5, weights: true}}}"
    )
    found = messages(convolution(b), tmp_path / "own.yaml")
    assert "allows -16 to 15" in found
    assert "one scale for the whole tensor" in found
