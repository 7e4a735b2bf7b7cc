"""Every rule of the targets for LiteRT, against its interpreter."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from ai_edge_litert.interpreter import Interpreter

from quantsat.solver.targets import load_target
from tests.solver.litert.jobs import Job
from tests.tflite_models import Model, run

pytestmark = pytest.mark.usefixtures("in_one_process")

PADS = [[0, 0], [1, 1], [1, 1], [0, 0]]
POOL = fb.Pool2DOptionsT(0, 2, 2, 2, 2)
SHAPE = (1, 4, 4, 32)


def with_operands(*operands, **keywords):
    return lambda g, name, x: g.op(name, x, *operands, **keywords)


def of_two(g, name, x):
    return g.op(name, x, g.op("tanh", x))


def with_options(g, name, x):
    return g.binary(name, x, g.op("tanh", x))


def comparing(g, name, x):
    """Integers can be equal where floats are not, so the operands are far apart or the same."""
    return g.op(name, x, g.op("maximum", x, 0.0), dtype="bool")


def ordering(g, name, x):
    return g.op(name, x, -0.5, dtype="bool")


def selecting(g, name, x):
    return g.op(name, g.normal(*SHAPE) > 0, x, g.op("tanh", x), shape=SHAPE)


def reducing(g, name, x):
    return g.reduce(name, x, 1, 2)


def finding(options):
    return with_operands([1], shape=(1, 4, 32), dtype="int32", options=options(fb.TensorType.INT32))


def of_positive(g, name, x):
    return g.op(name, g.binary("add", g.op("abs", x), 1.0))


CASES = {
    **dict.fromkeys(["abs", "hard_swish", "log_softmax", "logistic", "tanh"], with_operands()),
    **dict.fromkeys(["relu", "relu6", "relu_0_to_1", "relu_n1_to_1"], with_operands()),
    **dict.fromkeys(["add", "mul", "sub"], with_options),
    **dict.fromkeys(["maximum", "minimum", "squared_difference"], of_two),
    **dict.fromkeys(["equal", "not_equal"], comparing),
    **dict.fromkeys(["greater", "greater_equal", "less", "less_equal"], ordering),
    **dict.fromkeys(["select", "select_v2"], selecting),
    **dict.fromkeys(["mean", "reduce_max", "reduce_min", "sum"], reducing),
    **dict.fromkeys(["average_pool_2d", "max_pool_2d"], with_operands(options=POOL)),
    "arg_max": finding(fb.ArgMaxOptionsT),
    "arg_min": finding(fb.ArgMinOptionsT),
    "batch_matmul": lambda g, n, x: g.op(n, x, x, options=fb.BatchMatMulOptionsT(adjY=True)),
    "broadcast_to": with_operands([2, 4, 4, 32]),
    "concatenation": lambda g, n, x: g.op(
        n, x, g.op("tanh", x), options=fb.ConcatenationOptionsT()
    ),
    "conv_2d": lambda g, _, x: g.conv(x, 32, size=1),
    "depth_to_space": with_operands(options=fb.DepthToSpaceOptionsT(2)),
    "depthwise_conv_2d": lambda g, _, x: g.depthwise(x, 2),
    "exp": lambda g, n, x: g.op(n, g.op("tanh", x)),
    "expand_dims": with_operands([0]),
    "fully_connected": lambda g, _, x: g.dense(x, 24),
    "gather": lambda g, n, x: g.op(n, g.normal(40, 32), tokens(g), shape=(1, 6, 32)),
    "gather_nd": with_operands([[0, 1], [0, 3]]),
    "gelu": with_operands(options=fb.GeluOptionsT()),
    "l2_normalization": with_operands(options=fb.L2NormOptionsT()),
    "leaky_relu": with_operands(options=fb.LeakyReluOptionsT(0.2)),
    "mirror_pad": with_operands(PADS, options=fb.MirrorPadOptionsT()),
    "pack": lambda g, n, x: g.op(n, x, g.op("tanh", x), options=fb.PackOptionsT(2)),
    "pad": with_operands(PADS),
    "padv2": with_operands(PADS, 0.5),
    "prelu": with_operands(np.linspace(0.1, 0.5, 32).reshape(1, 1, 32)),
    "reshape": with_operands([16, 32]),
    "resize_bilinear": with_operands([8, 8], options=fb.ResizeBilinearOptionsT()),
    "resize_nearest_neighbor": with_operands([8, 8], options=fb.ResizeNearestNeighborOptionsT()),
    "rsqrt": of_positive,
    "shape": with_operands(
        shape=(4,), dtype="int32", options=fb.ShapeOptionsT(fb.TensorType.INT32)
    ),
    "slice": with_operands([0, 1, 1, 0], [1, 2, 2, 32]),
    "softmax": with_operands(options=fb.SoftmaxOptionsT(1.0)),
    "space_to_depth": with_operands(options=fb.SpaceToDepthOptionsT(2)),
    "split": lambda g, n, x: g.op(n, 1, x, shape=SHAPE, count=2, options=fb.SplitOptionsT(2))[1],
    "split_v": lambda g, n, x: g.op(n, x, [1, 3], 1, count=2, options=fb.SplitVOptionsT(2))[1],
    "squeeze": with_operands(options=fb.SqueezeOptionsT([0])),
    "strided_slice": with_operands([0] * 4, SHAPE, [1, 2, 2, 1], options=fb.StridedSliceOptionsT()),
    "tile": with_operands([1, 2, 1, 1]),
    "transpose": with_operands([0, 3, 1, 2]),
    "unpack": lambda g, n, x: g.op(n, x, count=4, options=fb.UnpackOptionsT(4, 1))[2],
}
# What a converter makes of each ONNX op.
FROM_ONNX = {
    "Add": "add", "ArgMax": "arg_max", "AveragePool": "average_pool_2d", "Clip": "relu6",
    "Concat": "concatenation", "Conv": "conv_2d", "Equal": "equal", "Flatten": "reshape",
    "Gather": "gather", "Gelu": "gelu", "Gemm": "fully_connected", "GlobalAveragePool": "mean",
    "Greater": "greater", "GreaterOrEqual": "greater_equal", "HardSigmoid": "relu6",
    "HardSwish": "hard_swish", "LeakyRelu": "leaky_relu", "Less": "less",
    "LessOrEqual": "less_equal", "LogSoftmax": "log_softmax", "LpNormalization": "l2_normalization",
    "MatMul": "fully_connected", "Max": "maximum", "MaxPool": "max_pool_2d", "Min": "minimum",
    "Mul": "mul", "Pad": "pad", "ReduceMean": "mean", "ReduceSum": "sum", "Relu": "relu",
    "Reshape": "reshape", "Resize": "resize_bilinear", "Shape": "shape", "Sigmoid": "logistic",
    "Slice": "slice", "Softmax": "softmax", "SpaceToDepth": "space_to_depth", "Split": "split",
    "Squeeze": "squeeze", "Sub": "sub", "Tanh": "tanh", "Transpose": "transpose",
    "Unsqueeze": "expand_dims",
}  # fmt: skip
DECISIONS = {"arg_max", "arg_min", "equal", "greater", "greater_equal", "less", "less_equal"}
DECISIONS |= {"not_equal", "shape"}
INTEGERS = {"litert-int8": "INT8", "litert-16x8": "INT16"}


def tokens(g):
    return g.input(1, 6, name="ids", dtype="int32", make=lambda s: g.random.integers(0, 40, s))


def ops_of(target, dialect="tfl."):
    rules = load_target(target).rule_for
    return {name.removeprefix(dialect): rules[name] for name in rules if name.startswith(dialect)}


def around(name, before=lambda g, x: x):
    """A model of the op alone, with the shape that LiteRT finds for its result."""

    def build(g):
        x = before(g, g.input(*SHAPE, make=lambda shape: g.random.uniform(-2, 2, shape)))
        g.output(y := CASES[name](g, name, x), x if name in DECISIONS else y)
        loaded = Interpreter(model_content=g.model.bytes())
        loaded.allocate_tensors()
        for details in loaded.get_tensor_details():
            if details["index"] < len(g.table.tensors):
                g.table.tensors[details["index"]].shape = details["shape"]

    return build


@pytest.mark.parametrize(("target", "name"), [(t, n) for t in INTEGERS for n in ops_of(t)])
def test_an_integer_rule_holds_in_the_interpreter(tmp_path, target, name):
    job = Job(tmp_path, around(name), samples=8)
    job(target=target, min_sqnr=-20)
    assert job.float_ops() == []
    assert any(INTEGERS[target] in operands for _, operands, _ in job.ops(name.upper()))
    for xnnpack in True, False:
        assert job.sqnr(xnnpack=xnnpack) > (12 if name in DECISIONS else 25)


@pytest.mark.parametrize(
    "name", sorted(ops_of("litert-int8").keys() - ops_of("litert-16x8").keys())
)
def test_what_16x8_leaves_out_the_interpreter_refuses(tmp_path, name):
    around(name)(g := Model().graph("serving_default"))
    for tensor in g.table.tensors:
        if tensor.type == fb.TensorType.FLOAT32:
            tensor.type = fb.TensorType.INT16
            tensor.quantization = fb.QuantizationParametersT(scale=[2**-15], zeroPoint=[0])
            if (data := g.model.table.buffers[tensor.buffer].data) is not None:
                g.model.table.buffers[tensor.buffer].data = data[: len(data) // 2]
    with pytest.raises((RuntimeError, ValueError)):
        run(g.model.save(tmp_path), g.feeds(1))


@pytest.mark.parametrize("target", INTEGERS)
def test_the_rules_for_onnx_are_those_for_the_ops_that_it_becomes(target):
    own, formats = ops_of(target), load_target(target).formats
    assert {FROM_ONNX[name] for name in ops_of(target, "onnx.")} == own.keys() & FROM_ONNX.values()
    for name, rule in ops_of(target, "onnx.").items():
        (kernel,), (real,) = rule.kernels, own[FROM_ONNX[name]].kernels
        assert formats[kernel.operand(0)] == formats[real.operand(0)]
        assert kernel.results == real.results
        # A hard sigmoid scales and shifts before it clamps.
        assert rule.coupled == own[FROM_ONNX[name]].coupled or name == "HardSigmoid"


@pytest.mark.parametrize(
    ("name", "kernel"), [(n, k.name) for n, rule in ops_of("litert").items() for k in rule.kernels]
)
def test_a_kernel_of_the_mixed_target_holds_in_the_interpreter(tmp_path, name, kernel):
    before = (
        (lambda g, x: x) if name in ("conv_2d", "fully_connected") else lambda g, x: g.dense(x, 32)
    )
    job = Job(tmp_path, around(name, before), samples=16)
    report = job(pin=[f"tfl.{name}={kernel}"], objective="fidelity")
    assert kernel in {layer.kernel for layer in report.layers if layer.op == name}
    assert any({"INT8", "INT4"} & {*operands} for _, operands, _ in job.ops())
    for xnnpack in True, False:
        assert job.sqnr(xnnpack=xnnpack) > (15 if kernel.endswith("4") else 25)
