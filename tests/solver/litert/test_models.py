"""Whole .tflite models, judged by running the result in LiteRT."""

import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from ai_edge_litert.interpreter import Interpreter

import quantsat
from quantsat.ir.errors import InputError
from quantsat.solver.errors import ConflictError
from tests.solver.litert.jobs import Job
from tests.tflite_models import classifier, run, with_everything

pytestmark = pytest.mark.usefixtures("in_one_process")
INTEGER_TARGETS = "litert-int8", "litert-16x8"


def gated(g):
    """A block of MobileNetV3, with a hard sigmoid as each of three converters spells it."""
    x = g.op("hard_swish", g.depthwise(g.op("hard_swish", g.conv(g.input(1, 8, 8, 8), 32))))
    for spelled in (
        lambda x: g.binary("mul", g.op("relu6", g.binary("add", x, 3.0)), 1 / 6),
        lambda x: g.binary("div", g.op("relu6", g.binary("add", x, 3.0)), 6.0),
        lambda x: g.op("relu_0_to_1", g.binary("add", g.binary("mul", x, 1 / 6), 0.5)),
    ):
        x = g.binary("mul", x, spelled(g.conv(g.reduce("mean", x, 1, 2), 32, size=1)))
    g.output(g.conv(x, 16, size=1))


def encoder(g):
    """A table, a mask, attention, both spellings of a layer's normalization, and GELU."""
    ids = g.input(1, 8, name="ids", dtype="int64", make=lambda s: g.random.integers(0, 200, s))
    x = g.op("gather", g.normal(200, 64), ids, shape=(1, 8, 64))
    variance = g.reduce("mean", g.op("squared_difference", x, mean := g.reduce("mean", x, 2)), 2)
    x = g.binary("mul", g.binary("sub", x, mean), g.op("rsqrt", g.binary("add", variance, 1e-5)))
    keys, adjoint = g.binary("mul", g.dense(x, 64), 1 / 16), fb.BatchMatMulOptionsT(adjY=True)
    scores = g.op("batch_matmul", g.dense(x, 64), keys, shape=(1, 8, 8), options=adjoint)
    mask = g.op("select_v2", np.tri(8, dtype=bool), 0.0, -3e38)
    shares = g.op("softmax", g.binary("add", scores, mask), options=fb.SoftmaxOptionsT(1.0))
    plain = {"shape": x.shape, "options": fb.BatchMatMulOptionsT()}
    x = g.binary("add", x, g.op("batch_matmul", shares, x, **plain))
    x = g.binary(
        "div", x, g.op("sqrt", g.binary("add", g.reduce("mean", g.op("square", x), 2), 1e-5))
    )
    x = g.op("gelu", g.op("batch_matmul", x, g.normal(64, 64, scale=1 / 8), **plain))
    g.output(g.dense(x, 32))


def pooled(g):
    """As PyTorch's models come: channels first, and a pool that is padded with minus infinity."""
    x = g.op("transpose", g.input(1, 8, 12, 12), [0, 2, 3, 1], shape=(1, 12, 12, 8))
    pads = [[0, 0], [1, 1], [1, 1], [0, 0]]
    x = g.op("padv2", g.conv(x, 32, fused="RELU"), pads, -np.inf, shape=(1, 14, 14, 32))
    x = g.op("max_pool_2d", x, shape=(1, 6, 6, 32), options=fb.Pool2DOptionsT(1, 2, 2, 3, 3))
    flat = {"shape": (1, 40), "options": fb.FullyConnectedOptionsT()}
    g.output(g.op("fully_connected", x, g.normal(40, 36 * 32, scale=0.03), g.normal(40), **flat))


def halved(g):
    """Weights and biases in float16, as MediaPipe's models have them."""
    x = g.input(1, 8, 8, 64)
    for _ in range(2):
        constants = g.normal(96, 1, 1, x.shape[3], scale=0.1), g.normal(96)
        widened = (g.op("dequantize", each.astype(np.float16)) for each in constants)
        x = g.op("conv_2d", x, *widened, shape=(1, 8, 8, 96), options=fb.Conv2DOptionsT(0, 1, 1))
    g.output(x)


def partitions(path):
    """How many parts XNNPACK runs, between ops that it does not."""
    (interpreter := Interpreter(str(path))).allocate_tensors()
    return [op["op_name"] for op in interpreter._get_ops_details()].count("DELEGATE")


@pytest.mark.parametrize("build", [classifier, gated, encoder, pooled])
def test_with_no_options_a_model_is_small_and_faithful(tmp_path, build):
    report = (job := Job(tmp_path, build))()
    assert report.bytes == job.output.stat().st_size
    assert job.size() < 0.55
    assert min(job.sqnr(), job.sqnr(xnnpack=False), report.sqnr_db) > 19
    assert partitions(job.output) <= partitions(job.model)
    assert quantsat.check(job.output).violations == []


@pytest.mark.parametrize("target", INTEGER_TARGETS)
@pytest.mark.parametrize("build", [classifier, gated, encoder, pooled])
def test_an_integer_target_leaves_no_float(tmp_path, build, target):
    (job := Job(tmp_path, build))(target=target, integer_io=True, min_sqnr=10)
    assert not [op for op in job.ops() if "FLOAT32" in op[1] + op[2]]
    assert min(job.sqnr(), job.sqnr(xnnpack=False)) > (18 if target == "litert-int8" else 35)
    biases = {operands[2] for _, operands, _ in job.ops("CONV_2D")}
    assert biases <= {"INT32" if target == "litert-int8" else "INT64"}


def test_an_integer_target_keeps_float_edges_unless_asked(tmp_path):
    (job := Job(tmp_path, classifier))(target="litert-int8")
    names = [name for name, _, _ in job.ops()]
    assert (names[0], names[-1], job.float_ops()) == ("QUANTIZE", "DEQUANTIZE", [])
    with pytest.raises(InputError, match="integer_io: needs an integer target"):
        job(integer_io=True)


def test_an_op_with_no_integer_kernel_is_named(tmp_path):
    job = Job(tmp_path, lambda g: g.output(g.op("elu", g.dense(g.input(1, 64), 64))))
    with pytest.raises(ConflictError, match=r"no kernel for tfl\.elu"):
        job(target="litert-int8")
    with pytest.raises(InputError, match="the output 'y0' belongs to an op that stays float"):
        job(target="litert-16x8", integer_io=True)


def test_channels_of_unlike_sizes_are_equalized_through_a_hard_swish(tmp_path):
    def uneven(g):
        sizes = np.geomspace(1e-3, 30, 16, dtype=np.float32)
        filters = g.normal(16, 1, 1, 8) * sizes[:, None, None, None]
        options, shape = fb.Conv2DOptionsT(0, 1, 1), (1, 8, 8, 16)
        x = g.op("conv_2d", g.input(1, 8, 8, 8), filters, sizes * 0, shape=shape, options=options)
        constants = g.normal(1, 3, 3, 16) / sizes, sizes * 0
        options = fb.DepthwiseConv2DOptionsT(0, 1, 1, 1)
        g.output(g.op("depthwise_conv_2d", g.op("hard_swish", x), *constants, options=options))

    (job := Job(tmp_path, uneven))(target="litert-16x8", min_sqnr=0)
    assert job.sqnr() > 20  # With one scale for all the channels as they came, under 5 dB.


def test_float16_weights_stay_so_or_shrink(tmp_path):
    (job := Job(tmp_path, halved))(pin=["*=float"])
    assert (job.size() < 1.02, job.sqnr() > 60, partitions(job.output)) == (True, True, 1)
    for pin in "*=w8", "*=dynamic8":
        job(pin=[pin])
        assert (job.size() < 0.65, job.sqnr() > 30, partitions(job.output)) == (True, True, 1)


def test_sizes_that_are_open_stay_so(tmp_path):
    def lookup(g):
        ids = g.input(-1, -1, dtype="int32", make=lambda _: g.random.integers(0, 300, (1, 7)))
        g.output(g.dense(g.op("gather", g.normal(300, 64), ids, shape=(-1, -1, 64)), 64))

    (job := Job(tmp_path, lookup))(pin=["tfl.gather=table"])
    assert job.ops("EMBEDDING_LOOKUP")
    assert job.sqnr(feeds=[{"x": np.arange(33, dtype=np.int32).reshape(3, 11)}]) > 19


@pytest.mark.parametrize("function", [None, "other"])
def test_every_signature_and_subgraph_still_runs(tmp_path, function):
    model, job = with_everything(), Job(tmp_path, classifier)
    with zipfile.ZipFile(model.save(tmp_path), "a") as archive:
        archive.writestr("labels.txt", "cat")
    feeds = model.graphs[function == "other"].feeds(48)
    np.savez(job.samples, **{name: [feed[name] for feed in feeds] for name in feeds[0]})
    job(function=function, min_sqnr=28)
    assert job.size() < 0.45
    for graph in model.graphs[:2]:
        assert job.sqnr(feeds=graph.feeds(8), signature=graph.signature.signatureKey) > 25
    assert zipfile.ZipFile(job.output).read("labels.txt") == b"cat"
    assert fb.ModelT.InitFromPackedBuf(job.output.read_bytes()).metadata[0].name == b"notes"
    with pytest.raises(InputError, match="no such signature; try serving_default, other"):
        job(function="third")


def test_what_follows_from_state_gets_no_fixed_scale(tmp_path):
    def accumulating(g):
        x, state = g.input(1, 64), g.tensor((1, 64), isVariable=True)
        constants = g.normal(64, 64, scale=0.1), np.eye(64, dtype=np.float32), g.normal(64) * 0
        g.output(g.dense(g.op("rnn", x, *constants, state, options=fb.RNNOptionsT()), 64))

    job = Job(tmp_path, accumulating)
    with pytest.raises(InputError, match="only the first of the model's states"):
        job(pin=["tfl.fully_connected=static8"])
    job(min_sqnr=30)
    assert job.sqnr() > 19  # Over runs in which the state grows far past the samples'.


def test_a_model_with_a_custom_op_gets_smaller_weights(tmp_path):
    def custom(g):
        g.output(g.op("custom", g.dense(g.input(1, 128), 128), g.normal(900), code="Mine"))

    report = (job := Job(tmp_path, custom))()
    assert "Mine" in " ".join(report.notes)
    assert [(name, operands) for name, operands, _ in job.ops()] == [
        ("DEQUANTIZE", ["INT8"]),
        ("FULLY_CONNECTED", ["FLOAT32"] * 3),
        ("CUSTOM", ["FLOAT32"] * 2),
    ]


def test_without_samples_only_weights_change(tmp_path):
    (job := Job(tmp_path, classifier))(with_samples=False)
    assert (job.size() < 0.3, job.sqnr() > 30) == (True, True)
    assert {operands[0] for _, operands, _ in job.ops("CONV_2D")} == {"FLOAT32"}


def test_check_finds_what_breaks_the_rules(tmp_path):
    (job := Job(tmp_path, classifier))(target="litert-int8")
    assert quantsat.check(job.output, "litert-int8").violations == []
    assert "runs in float" in quantsat.check(job.model, "litert-int8").violations[0].message
    model = fb.ModelT.InitFromPackedBuf(bytearray(job.output.read_bytes()))
    graph = model.subgraphs[0]
    graph.tensors[graph.operators[1].inputs[2]].quantization.scale *= 2
    job.graph.model.table = model
    (found,) = quantsat.check(job.graph.model.save(tmp_path), "litert-int8").violations
    assert "the bias has the scale" in found.message


def test_compare_measures_a_model_with_integer_edges(tmp_path):
    (job := Job(tmp_path, classifier))(target="litert-int8", integer_io=True)
    report = quantsat.compare(job.model, job.output, samples=job.samples)
    feeds = [{"x": each} for each in np.load(job.samples)["x"]]
    (y,), (guess,) = run(job.model, feeds), run(job.output, feeds)
    sqnr = 10 * np.log10(np.square(y - y.mean(0)).sum() / np.square(guess - y).sum())
    assert report.sqnr_db == pytest.approx(sqnr, abs=0.5)
    assert len(report.layers) == 5
    assert min(layer.sqnr_db for layer in report.layers) > 20


def test_a_model_whose_layers_are_quantized_already_stays_right(tmp_path):
    (job := Job(tmp_path, classifier))(pin=["*=dynamic8"])
    job.output.replace(job.model)
    job()
    assert job.sqnr() > 19


def test_an_op_that_lacks_an_operand_is_refused(tmp_path):
    job = Job(tmp_path, lambda g: g.output(g.op("batch_matmul", g.input(1, 8, 8))))
    with pytest.raises(InputError, match="needs 2 operands"):
        job()
