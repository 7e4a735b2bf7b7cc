import numpy as np
import onnx
import pytest

from quantsat.solver.backends.onnxruntime.check import check_model
from quantsat.solver.targets import load_target
from tests.onnx_models import Builder
from tests.solver.awkward_models import CASES, conv, images, linear, tokens, vectors
from tests.solver.litert_rules import broken_rules
from tests.solver.quantizing import quantized, worst_sqnr

ACTIVATIONS = {"litert-int8": np.int8, "litert-16x8": np.int16}


def classifier(b):
    x = b.Relu(conv(b, images(b)))
    depthwise = b.Conv(x, b.filters(40, 1, 3, 3), b.normal(40), group=40, pads=[1] * 4)
    x = b.Add(x, b.Clip(depthwise, 0.0, 6.0))
    gate = b.Sigmoid(conv(b, b.GlobalAveragePool(x)))
    x = b.MaxPool(b.Mul(x, gate), kernel_shape=[2, 2], strides=[2, 2])
    x = b.Flatten(b.AveragePool(b.Pad(x, [0, 0, 1, 0] * 2), kernel_shape=[4, 2]))
    filters = b.filters(4, 160)
    logits = b.Gemm(x, filters - filters.mean(1, keepdims=True), b.normal(4, scale=0.1), transB=1)
    b.output(b.Softmax(logits), b.LogSoftmax(logits))
    b.output(b.ArgMax(logits, axis=1), dtype=np.int64)


def fixed_scales_that_meet(b):
    """Concat wants one scale where Tanh and Sigmoid each fix their own, so it needs a rescale."""
    x = vectors(b)
    both = b.Concat(b.Tanh(linear(b, x)), b.Sigmoid(linear(b, x)), x, axis=1)
    b.output(b.Max(linear(b, both, 288), b.LpNormalization(x)))


def embedding(b):
    x = b.Add(b.Gather(b.normal(64, 96), tokens(b)), b.normal(6, 96))
    x = b.Transpose(b.Relu(linear(b, x)), perm=[0, 2, 1])
    b.output(
        b.Sub(b.ReduceMean(x, [2], keepdims=0), b.Reshape(b.Slice(x, [0], [1], [2]), [-1, 96]))
    )


def gates(b):
    x = linear(b, vectors(b))
    b.output(b.Mul(b.Gelu(linear(b, x)), b.HardSigmoid(b.HardSwish(x))))


MODELS = [classifier, fixed_scales_that_meet, embedding, gates]
MODELS += [CASES["vanishing_and_dead_channels"], CASES["filters_shared_by_two_layers"]]


@pytest.mark.parametrize("target", ACTIVATIONS)
@pytest.mark.parametrize("build", MODELS)
def test_a_model_made_for_litert_keeps_its_rules(tmp_path, build, target):
    build(b := Builder())
    output = quantized(b, b.save(tmp_path), target=target, min_sqnr=10)
    assert broken_rules(onnx.load(output), ACTIVATIONS[target]) == []
    assert not check_model(output, load_target(target)).violations
    assert worst_sqnr(b, output) >= 20


def test_the_rule_check_refuses_models_made_for_other_rules(tmp_path):
    classifier(b := Builder())
    assert "float operand" in broken_rules(b.model, np.int8)[0]
    model = onnx.load(quantized(b, b.save(tmp_path), target="litert-int8", min_sqnr=10))
    assert "not int16" in broken_rules(model, np.int16)[0]
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            scaled = onnx.numpy_helper.to_array(tensor) * np.float32(b.random.uniform(2, 3))
            tensor.raw_data = scaled.tobytes()
    broken = "\n".join(broken_rules(model, np.int8))
    assert "the bias's scale" in broken
    assert "the result's parameters" in broken
