"""Float models that are each awkward to quantize in one way. A case fills in a `Builder`."""

import ml_dtypes
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tests.onnx_models import Builder

WIDTH = 96
CASES = {}


def case(build):
    CASES[build.__name__] = build
    return build


def linear(b, x, inputs=WIDTH, outputs=WIDTH):
    return b.Add(b.MatMul(x, b.matrix(inputs, outputs)), b.normal(outputs, scale=0.2))


def conv(b, x, inputs=40, outputs=40):
    filters = b.filters(outputs, inputs, 3, 3)
    return b.Conv(x, filters, b.normal(outputs, scale=0.2), auto_pad="SAME_UPPER")


def vectors(b):
    return b.input("n", WIDTH)


def images(b):
    return b.input("n", 40, 6, 6)


def tokens(b):
    return b.input("n", 6, dtype=np.int64)


def set_opset(b, version, ir_version):
    b.model.opset_import[0].version, b.model.ir_version = version, ir_version


# Every op that holds weights.


def recurrent(b, op_type, gates, directions=1, **attributes):
    weights = [b.normal(directions, gates * 64, size, scale=0.08) for size in (48, 64)]
    bias = b.normal(directions, 2 * gates * 64, scale=0.1)
    layer = getattr(b, op_type)
    b.output(*layer(b.input(5, "n", 48), *weights, bias, hidden_size=64, outputs=2, **attributes))


@case
def lstm(b):
    recurrent(b, "LSTM", 4, directions=2, direction="bidirectional")


@case
def gru(b):
    recurrent(b, "GRU", 3, linear_before_reset=1)


@case
def rnn(b):
    recurrent(b, "RNN", 1)


@case
def einsum(b):
    heads = b.Einsum(vectors(b), b.normal(4, WIDTH, 32, scale=0.1), equation="nd,hdk->nhk")
    b.output(b.Einsum(b.normal(WIDTH, 32, 4, scale=0.1), heads, equation="dkh,nhk->nd"))


@case
def transposed_convolutions(b):
    x = b.ConvTranspose(images(b), b.filters(40, 10, 3, 3), b.normal(40), group=4, strides=[2, 2])
    b.output(b.ConvTranspose(b.Relu(x), b.filters(40, 40, 2, 2)))


@case
def convolution_in_one_dimension(b):
    x = b.Conv(b.input("n", 48, 20), b.filters(48, 48, 5), b.normal(48), dilations=[2])
    b.output(b.Conv(b.Relu(x), b.filters(48, 48, 1)))


@case
def convolution_in_three_dimensions(b):
    x = b.Conv(b.input("n", 16, 5, 5, 5), b.filters(24, 16, 3, 3, 3), pads=[1, 0, 1] * 2)
    b.output(b.Conv(b.Relu(x), b.filters(16, 24, 2, 2, 2), b.normal(16), strides=[2, 1, 2]))


@case
def grouped_and_depthwise_convolutions(b):
    x = b.Conv(images(b), b.filters(120, 10, 3, 3), b.normal(120), group=4, pads=[1] * 4)
    b.output(b.Conv(b.Clip(x, 0.0, 6.0), b.filters(240, 1, 5, 5), group=120))


@case
def weights_on_the_left(b):
    x = b.MatMul(b.matrix(WIDTH, WIDTH), b.input("n", WIDTH, 3))
    b.output(b.Gemm(b.matrix(WIDTH, 3 * WIDTH), b.Flatten(x), transB=1))


@case
def batched_matmul_weights(b):
    x = b.MatMul(b.input("n", 4, 3, 48), b.matrix(4, 48, 48))
    b.output(b.MatMul(b.Tanh(x), b.matrix(1, 1, 48, 64)))


@case
def vector_weight(b):
    b.output(b.MatMul(b.input("n", 3, 8192), b.normal(8192, scale=0.01)))


@case
def gemm_in_every_form(b):
    x = b.Gemm(b.Transpose(vectors(b)), b.matrix(WIDTH, WIDTH), b.normal(), transA=1, beta=3.0)
    x = b.Gemm(x, b.matrix(WIDTH, WIDTH), b.Tanh(x), alpha=-0.7, beta=0.5, transB=1)
    b.output(b.Gemm(x, b.matrix(WIDTH, WIDTH)))


@case
def additive_tables(b):
    x = b.Add(b.input("n", 200, 32), b.normal(1, 200, 32))
    b.output(linear(b, b.Mul(x, 1 + b.normal(200, 32, scale=0.2)), 32, 16))


@case
def table_sliced_to_the_input_s_length(b):
    x = b.input("n", "length", 32)
    b.output(b.Add(x, b.Slice(b.normal(1, 512, 32), [0], b.Shape(x, start=1, end=2), [1])))


@case
def learned_tokens_joined_to_the_input(b):
    x = b.input("n", 4, WIDTH)
    learned = b.Expand(b.normal(1, 100, WIDTH), b.Concat(b.Shape(x, end=1), [1, 1], axis=0))
    b.output(b.Concat(learned, x, axis=1))


@case
def tables_gathered_in_other_ways(b):
    ids = tokens(b)
    b.output(b.Gather(b.normal(WIDTH, 100), ids, axis=1), b.Gather(b.normal(100, 8, 12), ids))
    b.output(b.GatherND(b.normal(100, WIDTH), b.Unsqueeze(ids, [-1])))


@case
def elementwise_parameters(b):
    x = b.PRelu(images(b), b.normal(40, 6, 6, scale=0.3))
    b.output(b.LayerNormalization(x, b.normal(40, 6, 6), b.normal(40, 6, 6), axis=1))


@case
def runtime_s_own_fused_ops(b):
    x = b.FusedMatMul(vectors(b), b.matrix(WIDTH, WIDTH), alpha=0.5, domain="com.microsoft")
    x = b.BiasGelu(x, b.normal(WIDTH), domain="com.microsoft")
    b.output(linear(b, x))


# Weights that are shared, hidden or odd.


@case
def table_tied_to_the_head(b):
    table = b.stored(b.normal(300, 48))
    hidden = linear(b, b.Gather(table, tokens(b)), 48, 48)
    b.output(b.MatMul(hidden, b.Transpose(table, perm=[1, 0])))


@case
def weight_shared_along_both_axes(b):
    weight = b.stored(b.matrix(WIDTH, WIDTH) * np.geomspace(0.3, 2, WIDTH, dtype=np.float32))
    code = b.Tanh(b.Gemm(b.MatMul(vectors(b), weight), weight, b.normal(WIDTH, scale=0.1)))
    b.output(b.Gemm(code, weight, transB=1))


@case
def filters_shared_by_two_layers(b):
    parameters = b.stored(b.filters(40, 40, 3, 3)), b.stored(b.normal(40))
    x = b.Conv(images(b), *parameters, pads=[1] * 4)
    b.output(b.Conv(b.Mul(b.Relu(x), x), *parameters))


@case
def weights_behind_constant_nodes(b):
    flat = b.Constant(value=numpy_helper.from_array(b.normal(2 * WIDTH * WIDTH, scale=0.1)))
    first, second = b.Split(b.Reshape(flat, [-1, WIDTH]), num_outputs=2, outputs=2)
    b.output(b.MatMul(b.Relu(b.MatMul(vectors(b), first)), b.Transpose(second)))


@case
def initializers_listed_as_inputs(b):
    set_opset(b, 9, ir_version=3)
    b.output(linear(b, b.Relu(linear(b, vectors(b)))))
    for tensor in b.graph.initializer:
        b.input(*tensor.dims, name=tensor.name)


@case
def weight_that_is_an_output_too(b):
    weight = b.stored(b.matrix(WIDTH, WIDTH))
    b.output(linear(b, b.MatMul(vectors(b), weight)), weight)


@case
def vanishing_and_dead_channels(b):
    filters, bias = b.filters(40, 40, 3, 3), b.normal(40)
    filters[:5], filters[:, :3], bias[:2] = 0, 0, 0
    filters[5:10] *= 1e-12
    filters[10] *= 1e-40
    b.output(conv(b, b.Relu(b.Conv(images(b), filters, bias))))


@case
def layer_of_zeros(b):
    x = images(b)
    silent = b.Conv(x, np.zeros((40, 40, 3, 3), np.float32), pads=[1] * 4)
    b.output(conv(b, b.Add(x, conv(b, silent))))


@case
def channels_of_very_different_sizes(b):
    gains = np.geomspace(1e-3, 1e3, WIDTH, dtype=np.float32)
    x = b.Relu(b.MatMul(vectors(b), b.matrix(WIDTH, WIDTH) * gains))
    b.output(b.MatMul(x, b.matrix(WIDTH, WIDTH) / gains[:, np.newaxis]))


@case
def unfolded_batch_normalization(b):
    statistics = [b.normal(40), b.normal(40), b.normal(40), b.normal(40) ** 2 + 0.01]
    x = b.BatchNormalization(conv(b, images(b)), *statistics)
    b.output(conv(b, b.BatchNormalization(b.Relu(x), *statistics)))


# Every place where an op can stand.


def branches(b, flag, then, otherwise):
    with b.subgraph() as then_branch:
        b.output(then())
    with b.subgraph() as else_branch:
        b.output(otherwise())
    return b.If(flag, then_branch=then_branch, else_branch=else_branch)


@case
def nested_branches_with_their_own_weights(b):
    x, outer, inner = vectors(b), b.input(dtype=bool), b.input(dtype=bool)

    def layer():
        return linear(b, x)

    b.output(branches(b, outer, layer, lambda: branches(b, inner, layer, layer)))


@case
def branch_that_no_sample_takes(b):
    x = images(b)
    b.output(branches(b, b.Less(b.ReduceMax(x), 1e6), lambda: conv(b, x), lambda: conv(b, x)))


@case
def loop(b):
    x, outer_weight = vectors(b), b.stored(b.matrix(WIDTH, WIDTH))
    with b.subgraph() as body:
        b.input(dtype=np.int64)
        b.output(b.Identity(b.input(dtype=bool)), dtype=bool)
        state = b.Tanh(b.MatMul(linear(b, vectors(b)), outer_weight))
        b.output(state, b.Neg(state))
    b.output(*b.Loop(3, "", x, body=body, outputs=2))


@case
def scan_over_time(b):
    start, steps = b.input(2, WIDTH), b.input(4, 2, WIDTH)
    with b.subgraph() as body:
        state = b.Tanh(b.Add(linear(b, b.input(2, WIDTH)), linear(b, b.input(2, WIDTH))))
        b.output(state, b.Identity(state))
    b.output(*b.Scan(start, steps, body=body, num_scan_inputs=1, outputs=2))


@case
def scan_over_stacked_weights(b):
    x, stack = vectors(b), b.stored(b.matrix(3, WIDTH, WIDTH))
    with b.subgraph() as body:
        b.output(b.Tanh(b.MatMul(vectors(b), b.input(WIDTH, WIDTH))))
    b.output(b.Scan(x, stack, body=body, num_scan_inputs=1))


@case
def local_functions(b):
    inner = Builder()
    own = inner.Constant(value=numpy_helper.from_array(b.matrix(WIDTH, WIDTH)))
    result = inner.MatMul(inner.Relu(inner.MatMul("x", "weight")), own)
    b.model.functions.append(
        helper.make_function(
            "local", "Block", ["x", "weight"], [result], inner.graph.node, inner.model.opset_import
        )
    )
    x = b.Block(vectors(b), b.matrix(WIDTH, WIDTH), domain="local")
    b.output(b.Block(x, b.matrix(WIDTH, WIDTH), domain="local"))


@case
def sequences(b):
    parts = b.SplitToSequence(linear(b, vectors(b)), 32, axis=1)
    b.output(linear(b, b.ConcatFromSequence(b.SequenceErase(parts), axis=1), 64))


# Parts that must stay as they are.


@case
def partly_quantized(b):
    parameters = 0.04, np.uint8(128)
    x = b.DequantizeLinear(b.QuantizeLinear(images(b), *parameters), *parameters)
    filters = b.DequantizeLinear(b.random.integers(-60, 60, (40, 40, 1, 1), np.int8), 0.004)
    x = b.DequantizeLinear(b.QuantizeLinear(b.Conv(x, filters), *parameters), *parameters)
    b.output(conv(b, b.Relu(conv(b, x))))


@case
def partly_integer_ops(b):
    x, scale, zero_point = b.DynamicQuantizeLinear(vectors(b), outputs=3)
    product = b.MatMulInteger(x, b.random.integers(-60, 60, (WIDTH, 48), np.int8), zero_point)
    x = b.Mul(b.Cast(product, to=TensorProto.FLOAT), b.Mul(scale, 0.003))
    b.output(linear(b, linear(b, x, 48)))


@case
def ops_of_other_domains(b):
    x = b.Gelu(linear(b, vectors(b)), domain="com.microsoft")
    b.output(linear(b, b.Scaler(x, offset=[0.5], scale=[2.0], domain="ai.onnx.ml")))


@case
def masks_of_minus_infinity(b):
    x = b.input("n", 6, WIDTH)
    scores = b.MatMul(linear(b, x), b.Transpose(b.Mul(linear(b, x), 0.1), perm=[0, 2, 1]))
    causal = np.triu(np.full((6, 6), -np.inf, np.float32), 1)
    b.output(linear(b, b.MatMul(b.Softmax(b.Add(scores, causal)), x)))


@case
def sizes_computed_in_floats(b):
    x = conv(b, b.input("n", 40, "height", "width"))
    sizes = b.Floor(b.Mul(b.Cast(b.Shape(x), to=TensorProto.FLOAT), [1.0, 1.0, 1.5, 2.5]))
    b.output(conv(b, b.Resize(x, "", "", b.Cast(sizes, to=TensorProto.INT64))))


@case
def large_and_small_values_joined(b):
    x = b.Relu(conv(b, images(b)))
    both = b.Concat(b.Mul(b.Sigmoid(conv(b, x, 40, 4)), 1000.0), conv(b, x, 40, 4), axis=1)
    b.output(*b.Split(both, axis=1, num_outputs=2, outputs=2))


@case
def omitted_and_empty_operands(b):
    x = b.Clip(b.Conv(images(b), b.filters(40, 40, 3, 3), ""), "", 1.5)
    x = b.Concat(x, np.zeros((0, 40, 4, 4), np.float32), axis=0)
    b.output(conv(b, b.Pad(x, [1, 1], "", [-1])))


# The model as a whole.


@case
def opset_7(b):
    set_opset(b, 7, ir_version=4)
    x = b.Upsample(b.Clip(conv(b, images(b)), min=0.0, max=2.0), scales=[1.0, 1.0, 2.0, 2.0])
    b.output(b.LogSoftmax(conv(b, x), axis=2))


@case
def opset_23(b):
    set_opset(b, 23, ir_version=11)
    x = b.RMSNormalization(b.input("n", 6, WIDTH), 1 + b.normal(WIDTH, scale=0.1))
    b.output(b.Attention(*(linear(b, x) for _ in range(3)), q_num_heads=2, kv_num_heads=2))


@case
def no_names_and_clashing_names(b):
    x = b.input("n", WIDTH, name="a")
    for name in "b", "0", "a_1":
        x = b.Relu(linear(b, x))
        x = b.graph.node[-1].output[0] = name
    b.output(x)
    for node in b.graph.node:
        node.ClearField("name")


@case
def fixed_batch(b):
    x = b.Reshape(b.Relu(conv(b, b.input(3, 40, 2, 2))), [3, 160])
    b.output(linear(b, x, 160))


@case
def batch_that_is_free_only_in_name(b):
    b.output(linear(b, b.Reshape(conv(b, b.input("n", 40, 2, 2)), [1, 160]), 160))


@case
def output_declared_with_a_stale_batch_size(b):
    b.output(b.Relu(conv(b, b.Relu(conv(b, images(b))))), shape=[1, 40, 6, 6])


@case
def scalar_input_and_no_batch(b):
    b.output(linear(b, b.Mul(linear(b, b.input(WIDTH)), b.input())))


@case
def outputs_of_every_kind(b):
    x = vectors(b)
    hidden = b.Relu(linear(b, x))
    logits = linear(b, hidden)
    b.output(logits, hidden, x, b.ReduceMax(logits, keepdims=0), b.Identity(logits))
    b.output(b.ArgMax(logits, axis=1), b.Shape(logits), dtype=np.int64)
    b.output(b.Greater(logits, 0.0), dtype=bool)


@case
def class_index_as_the_only_output(b):
    logits = b.Add(linear(b, linear(b, vectors(b))), 8 * np.eye(WIDTH, dtype=np.float32)[0])
    b.output(b.ArgMax(logits, axis=1), dtype=np.int64)


@case
def pixels_as_bytes(b):
    x = b.Cast(b.input("n", 6, 6, 40, dtype=np.uint8), to=TensorProto.FLOAT)
    b.output(conv(b, b.Transpose(b.Sub(b.Div(x, 4.0), 1.0), perm=[0, 3, 1, 2])))


@case
def double_precision(b):
    b.dtype = np.float64
    b.output(linear(b, b.Tanh(linear(b, vectors(b)))))


@case
def half_precision(b):
    """Its weights are stored as varints: from two bytes each, eight bits could not halve it."""
    b.dtype = np.float16
    x = b.Flatten(b.Relu(conv(b, b.input("n", 40, 2, 2))))
    b.output(linear(b, x, 160, 256))
    for tensor in b.graph.initializer:
        array = numpy_helper.to_array(tensor)
        tensor.CopyFrom(helper.make_tensor(tensor.name, tensor.data_type, array.shape, array))


@case
def brain_float_weights(b):
    for _ in range(2):
        weight = b.Cast(b.matrix(WIDTH, 256).astype(ml_dtypes.bfloat16), to=TensorProto.FLOAT)
        b.output(b.MatMul(vectors(b), weight))


@case
def deformable_convolution(b):
    x = images(b)
    offsets = b.Conv(x, b.filters(18, 40, 3, 3) / 8)
    b.output(b.DeformConv(x, b.filters(40, 40, 3, 3), offsets, kernel_shape=[3, 3]))


@case
def weight_carried_through_a_loop(b):
    x, weight = vectors(b), b.stored(b.matrix(WIDTH, WIDTH))
    with b.subgraph() as body:
        b.input(dtype=np.int64)
        b.output(b.Identity(b.input(dtype=bool)), dtype=bool)
        state, carried = vectors(b), b.input(WIDTH, WIDTH)
        b.output(b.Tanh(b.MatMul(state, carried)), b.Identity(carried))
    b.output(b.Loop(2, "", x, weight, body=body, outputs=2)[0])


@case
def function_in_a_branch_with_its_weight_as_an_attribute(b):
    weight = helper.make_node("Constant", [], ["w"])
    weight.attribute.add(name="value", ref_attr_name="weight", type="TENSOR")
    nodes = [weight, helper.make_node("MatMul", ["x", "w"], ["y"])]
    b.model.functions.append(
        helper.make_function("local", "F", ["x"], ["y"], nodes, b.model.opset_import, ["weight"])
    )
    x = vectors(b)

    def call():
        return b.F(x, weight=numpy_helper.from_array(b.matrix(WIDTH, WIDTH)), domain="local")

    b.output(branches(b, b.input(dtype=bool), call, call))


@case
def mapped_over_a_sequence(b):
    rows = b.SplitToSequence(b.input(3, WIDTH))
    with b.subgraph() as body:
        b.output(linear(b, b.input(1, WIDTH)))
    b.output(b.ConcatFromSequence(b.SequenceMap(rows, body=body), axis=0))


@case
def indices_stored_as_floats(b):
    order = b.random.permutation(8 * 128).reshape(8, 128).astype(np.float32)
    picks = b.Cast(b.Gather(order, tokens(b)), to=TensorProto.INT64)
    b.output(b.Gather(b.Squeeze(linear(b, b.input(1, WIDTH), WIDTH, 1024), [0]), picks))


@case
def mask_table_of_the_lowest_float(b):
    x = b.input("n", 48, WIDTH)
    scores = b.MatMul(linear(b, x), b.Transpose(b.Mul(linear(b, x), 0.1), perm=[0, 2, 1]))
    causal = np.triu(np.full((48, 48), -1e9, np.float32), 1) + b.normal(48, 48)
    b.output(linear(b, b.MatMul(b.Softmax(b.Add(scores, causal)), x)))


@case
def partly_in_packed_blocks(b):
    packed = b.random.integers(0, 256, (WIDTH, 2, 32), np.uint8)
    sizes = {"K": 128, "N": WIDTH, "bits": 4, "block_size": 64}
    x = b.MatMulNBits(
        b.input("n", 128), packed, b.normal(192, scale=0.02), domain="com.microsoft", **sizes
    )
    b.output(linear(b, x))


@case
def empty_tensors(b):
    x = linear(b, b.input("n", 2, WIDTH))
    b.output(
        linear(b, b.Concat(b.Slice(x, [0], [0], [1]), x, axis=1)), b.Relu(b.Slice(x, [0], [0], [1]))
    )


@case
def output_whose_size_depends_on_the_values(b):
    x = linear(b, b.input(16, WIDTH))
    keep = b.Greater(b.input(16), 0.0)
    b.output(b.ReduceSum(linear(b, b.Compress(x, keep, axis=0)), [0]))
