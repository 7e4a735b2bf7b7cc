from collections import Counter

import ml_dtypes
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper

from quantsat.ir.formats.onnx import read, to_proto
from quantsat.ir.verify import verify
from quantsat.solver.backends.onnxruntime.prepare.simplify import prepare
from tests.onnx_models import Builder, assert_same_results, op_types, session


@pytest.fixture
def b():
    return Builder()


def prepared(b, folder, tolerance=1e-4):
    """The prepared model, which must be valid, give the same results and be a fixed point."""
    module = read(b.save(folder))
    prepare(module)
    verify(module)
    model = to_proto(module)
    assert_same_results(b.model, model, [b.feed(free=3) for _ in range(4)], tolerance)
    prepare(module)
    assert to_proto(module) == model
    return model


@pytest.fixture
def ops(b, tmp_path):
    """Gives the operators that are left once the outputs are declared and the model prepared."""

    def run(*outputs, **options):
        b.output(*outputs)
        return dict(op_types(prepared(b, tmp_path, **options).graph))

    return run


def batch_norm(b, x, channels):
    return b.BatchNormalization(
        x, *(b.normal(channels) for _ in range(3)), b.normal(channels) ** 2 + 0.1, epsilon=0.01
    )


def test_copies_and_dead_ops_go(b, ops):
    x = b.input("n", 8)
    b.MatMul(x, b.matrix(8, 8))
    hidden = b.Dropout(b.Identity(x), 0.5, False)
    assert ops(b.Identity(b.Relu(b.Dropout(hidden, outputs=2)[0]))) == {"Relu": 1}


def test_dropout_stays_if_it_may_be_training_or_its_mask_is_read(b, ops):
    x = b.Dropout(b.input("n", 8), 0.0, b.input(dtype=bool))
    _, mask = b.Dropout(x, outputs=2)
    assert ops(x, b.Cast(mask, to=TensorProto.FLOAT)) == {"Dropout": 2, "Cast": 1}


def test_outputs_keep_their_names_when_they_become_one_value(b, ops):
    x = b.input("n", 8)
    y = b.Relu(x)
    assert ops(y, b.Identity(y), b.Identity(x)) == {"Relu": 1, "Identity": 2}


def test_an_output_keeps_its_declared_shape(b, tmp_path):
    x = b.input("n", 8)
    b.output(b.Identity(b.Reshape(x, b.Shape(x))), shape=["n", 8])
    assert prepared(b, tmp_path).graph.output == b.graph.output


def weight_norm(b):
    direction = b.stored(b.matrix(64, 64))
    return b.Mul(b.Div(direction, b.ReduceL2(direction, [0])), b.normal(1, 64))


def computed_shape(b):
    shape = b.Concat(b.Div([129], [2]), b.Neg(b.Unsqueeze(1, [0])), axis=0)
    return b.Transpose(b.Reshape(b.normal(4096), shape))


def integers(b, *shape, dtype=np.int8):
    return b.random.integers(-7, 8, shape).astype(dtype)


HIDDEN_WEIGHTS = {
    "transposed": lambda b: b.Transpose(b.Identity(b.matrix(64, 64))),
    "computed shape": computed_shape,
    "half precision": lambda b: b.Cast(b.matrix(64, 64).astype(np.float16), to=TensorProto.FLOAT),
    "cast like": lambda b: b.CastLike(b.matrix(64, 64).astype(np.float64), "x"),
    "sliced": lambda b: b.Slice(b.matrix(64, 100), [10], [74], [1]),
    "joined": lambda b: b.Concat(b.matrix(64, 24), b.matrix(64, 40), axis=1),
    "weight norm": weight_norm,
    "low-rank update": lambda b: b.Add(
        b.matrix(64, 64), b.MatMul(b.matrix(64, 2), b.matrix(2, 64))
    ),
}


@pytest.mark.parametrize("weight", HIDDEN_WEIGHTS.values(), ids=HIDDEN_WEIGHTS)
def test_a_hidden_weight_is_laid_bare(b, ops, weight):
    assert ops(b.MatMul(b.input("n", 64, name="x"), weight(b))) == {"MatMul": 1}


def test_the_parts_of_a_fused_weight_are_stored_apart(b, ops):
    x, fused = b.input("n", 64), b.stored(b.matrix(64, 192))
    parts = [b.Slice(fused, [start], [start + 64], [1]) for start in (0, 64, 128)]
    parts += b.Split(b.matrix(64, 128), axis=1, num_outputs=2, outputs=2)
    assert ops(*(b.MatMul(x, part) for part in parts)) == {"MatMul": 5}


def test_a_tied_weight_keeps_its_transpose_and_nothing_else(b, ops):
    table = b.Cast(b.Reshape(b.normal(4096).astype(np.float16), [64, 64]), to=TensorProto.FLOAT)
    logits = b.MatMul(b.Gather(table, b.input("n", dtype=np.int64)), b.Transpose(table))
    assert ops(logits) == {"Gather": 1, "Transpose": 1, "MatMul": 1}


def test_what_would_grow_the_file_stays(b, ops):
    x = b.input("n", 64, 64)
    mask = b.Trilu(b.Expand(1.0, [64, 64]))
    table = b.Cast(b.normal(64, 64).astype(np.float16), to=TensorProto.FLOAT)
    assert ops(b.Add(b.Mul(x, mask), table)).keys() == {"Expand", "Trilu", "Cast", "Mul", "Add"}


def test_a_dequantized_weight_of_a_float_layer_is_folded_unless_it_is_narrow(b, ops):
    x = b.input("n", 64, 1, 1)
    x = b.Conv(x, b.DequantizeLinear(integers(b, 64, 64, 1, 1), b.normal(64), axis=0))
    x = b.Conv(x, b.DequantizeLinear(integers(b, 8, 64, 1, 1, dtype=ml_dtypes.int4), 0.01))
    assert ops(x) == {"Conv": 2, "DequantizeLinear": 1}


def test_a_qdq_group_stays(b, ops):
    params = 0.05, np.uint8(128)
    x = b.DequantizeLinear(b.QuantizeLinear(b.input("n", 64), *params), *params)
    weight = b.DequantizeLinear(b.QuantizeLinear(b.matrix(64, 8), 0.01, np.int8(0)), 0.01)
    bias = b.DequantizeLinear(integers(b, 8, dtype=np.int32), 0.0005)
    y = b.Mul(b.Gemm(x, weight, bias), b.normal(8))
    assert ops(y, tolerance=0.1) == {
        "QuantizeLinear": 1,
        "DequantizeLinear": 3,
        "Gemm": 1,
        "Mul": 1,
    }


def test_a_custom_op_stays_even_if_unused(b, tmp_path):
    x = b.input("n", 8)
    b.Log(x, domain="com.example")
    b.output(b.Relu(x))
    module = read(b.save(tmp_path))
    prepare(module)
    assert op_types(to_proto(module).graph).keys() == {"Log", "Relu"}


def test_equal_weights_are_stored_once_even_across_branches(b, tmp_path):
    x, weight = b.input("n", 64), b.matrix(64, 64)
    almost = weight.copy()
    almost[-1, -1] += 1
    with b.subgraph() as then_branch:
        b.output(b.MatMul(x, weight))
    with b.subgraph() as else_branch:
        b.output(b.MatMul(b.MatMul(x, weight), almost))
    b.output(b.If(b.input(dtype=bool), then_branch=then_branch, else_branch=else_branch))
    assert prepared(b, tmp_path).ByteSize() // weight.nbytes == 2


@pytest.mark.parametrize("head_first", [False, True])
def test_a_table_that_an_exporter_stored_again_transposed_is_tied_again(b, tmp_path, head_first):
    table = b.normal(128, 64)
    almost = table.T.copy()
    almost[-1, -1] += 1
    head = b.stored(table.T) if head_first else table.T
    rows = b.Gather(table, b.input("n", dtype=np.int64))
    b.output(b.MatMul(rows, head), b.MatMul(rows, almost))
    model = prepared(b, tmp_path)
    assert model.ByteSize() // table.nbytes == 2
    gather, transpose = (
        next(node for node in model.graph.node if node.op_type == op_type)
        for op_type in ("Gather", "Transpose")
    )
    assert gather.input[0] == transpose.input[0]


LAYERS = {
    "Conv": lambda b, x: b.Conv(x, b.filters(6, 2, 3, 3), group=2),
    "Conv with bias": lambda b, x: b.Conv(x, b.filters(6, 4, 1, 1), b.normal(6)),
    "ConvTranspose": lambda b, x: b.ConvTranspose(x, b.filters(4, 3, 2, 2), "", group=2),
    "Gemm": lambda b, x: b.Gemm(b.Flatten(x), b.matrix(144, 6), b.normal(1), alpha=0.5, beta=3.0),
    "Gemm transposed": lambda b, x: b.Gemm(b.Flatten(x), b.filters(6, 144), transB=1),
    "MatMul": lambda b, x: b.MatMul(b.Flatten(x), b.matrix(144, 6)),
}


@pytest.mark.parametrize("layer", LAYERS)
def test_scales_and_shifts_of_channels_fold_into_the_layer(b, ops, layer):
    y = batch_norm(b, LAYERS[layer](b, b.input("n", 4, 6, 6)), 6)
    shape = (6, 1, 1) if "Conv" in layer else (6,)
    y = b.Add(b.normal(1, *shape), b.Mul(y, b.normal(*shape)))
    left = ops(b.Sub(b.Div(y, 3.0), b.normal(*shape)))
    assert left == ({layer.split()[0]: 1} if "Conv" in layer else {"Flatten": 1, "Gemm": 1})


@pytest.mark.parametrize(
    "user",
    [
        lambda b, y: b.Mul(y, b.normal(6)),
        lambda b, y: b.Add(y, b.normal(1, 1, 6, 1, 1)),
        lambda b, y: b.Sub(b.normal(6, 1, 1), y),
        lambda b, y: b.Div(1.0, y),
        lambda b, y: b.Add(y, -np.inf),
        lambda b, y: b.Mul(b.Mul(y, 2.0), y),
    ],
    ids=["along the width", "more axes", "subtrahend", "divisor", "infinite", "two users"],
)
def test_other_arithmetic_stays(b, ops, user):
    y = user(b, b.Conv(b.input("n", 4, 6, 6), b.filters(6, 4, 1, 1)))
    assert ops(y) == op_types(b.graph)


def test_a_shared_weight_is_not_scaled(b, ops):
    x, weight = b.input("n", 8), b.stored(b.matrix(8, 8))
    x = b.Gemm(x, weight, alpha=2.0)
    x = b.Add(b.MatMul(x, weight), b.normal(8))
    assert ops(batch_norm(b, x, 8)) == {"Gemm": 2, "BatchNormalization": 1}


def test_gemm_becomes_plain(b, tmp_path):
    x = b.Gemm(b.input("n", 8), b.matrix(8, 8), b.normal(1, 8), alpha=2.5, beta=-0.5)
    b.output(b.Gemm(b.matrix(5, 8), x, b.normal(5, 1), alpha=3.0, beta=2.0, transB=1))
    graph = prepared(b, tmp_path).graph
    shapes = {tensor.name: tensor.dims for tensor in graph.initializer}
    assert [[a.name for a in node.attribute] for node in graph.node] == [[], ["transB"]]
    assert [shapes[node.input[2]] for node in graph.node] == [[8], [5, 1]]


def test_a_batched_matmul_keeps_its_add(b, ops):
    y = b.Add(b.MatMul(b.input("n", 8, 8), b.matrix(8, 8)), b.normal(8))
    assert ops(y) == {"MatMul": 1, "Add": 1}


def test_loop_bodies_and_local_functions_are_prepared_too(b, ops):
    inner = Builder()
    result = inner.Add(inner.MatMul("x", inner.Transpose("w")), "bias")
    b.model.functions.append(
        helper.make_function(
            "local", "Linear", ["x", "w", "bias"], [result], inner.graph.node, b.model.opset_import
        )
    )
    x, weight = b.input("n", 64), b.stored(b.matrix(64, 64))
    with b.subgraph() as body:
        b.input(dtype=np.int64)
        b.output(b.Identity(b.input(dtype=bool)), dtype=bool)
        b.output(b.Linear(b.input("n", 64), weight, b.normal(64), domain="local"))
    assert ops(b.Loop(2, "", x, body=body)) == {"Loop": 1, "Identity": 1, "Gemm": 1}


@pytest.mark.parametrize("opset", [11, 17])
def test_onnx_runtime_still_fuses_a_transformer_block(tmp_path, opset):
    b = Builder(opset=opset)
    x = b.input("n", "length", 32)
    wide = b.Add(b.MatMul(x, b.matrix(32, 64)), b.normal(64))
    gate = b.Add(b.Erf(b.Div(wide, 2**0.5)), 1.0)
    y = b.Add(b.Add(b.MatMul(b.Mul(b.Mul(wide, gate), 0.5), b.matrix(64, 32)), b.normal(32)), x)
    centred = b.Sub(y, b.ReduceMean(y, axes=[-1]))
    deviation = b.Sqrt(b.Add(b.ReduceMean(b.Pow(centred, 2.0), axes=[-1]), 1e-5))
    b.output(b.Add(b.Mul(b.Div(centred, deviation), b.normal(32)), b.normal(32)))
    module = read(b.save(tmp_path), min_opset=21)
    prepare(module)
    fused = []
    for model in b.model, to_proto(module):
        session(model, tmp_path / "fused.onnx")
        fused.append(op_types(onnx.load(tmp_path / "fused.onnx").graph))
    assert fused[0] == fused[1]
    assert not fused[1] & Counter(["Erf", "ReduceMean"])


STEPS = [
    lambda b, x, old: b.MatMul(x, b.matrix(8, 8)),
    lambda b, x, old: b.MatMul(x, b.Transpose("shared")),
    lambda b, x, old: b.Gemm(x, "shared", b.normal(1, 8), alpha=0.5, transB=1),
    lambda b, x, old: b.Gemm(x, b.matrix(8, 8), old, beta=0.5),
    lambda b, x, old: b.Gemm(x, b.Mul(b.matrix(8, 8), 0.5), "vector", beta=2.0),
    lambda b, x, old: batch_norm(b, x, 8),
    lambda b, x, old: b.Add("vector", x),
    lambda b, x, old: b.Mul(x, b.Neg("vector")),
    lambda b, x, old: b.Add(x, old),
    lambda b, x, old: b.Identity(x),
    lambda b, x, old: b.Tanh(x),
]


@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 9)), min_size=1, max_size=8))
def test_random_graphs_keep_their_results(tmp_path_factory, steps):
    b = Builder()
    for name, array in ("shared", b.matrix(8, 8)), ("vector", b.normal(8)):
        b.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    values = [b.input("n", 8)]
    for step, pick in steps:
        values.append(step(b, values[-1], values[pick % len(values)]))
    b.output(*{values[-1], values[1 + steps[0][1] % len(steps)]})
    prepared(b, tmp_path_factory.mktemp("model"), tolerance=1e-3)
