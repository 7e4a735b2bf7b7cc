"""Models on which one SQNR, or the samples, would mislead. Each is judged as its user would."""

from itertools import pairwise

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto

from quantsat.solver.price.costs import Pricer
from tests.onnx_models import op_types, session
from tests.solver.quantizing import Job, decibels


def dense(b, x, *widths):
    for index, shape in enumerate(pairwise(widths)):
        x = b.Add(b.MatMul(b.Relu(x) if index else x, b.matrix(*shape)), b.normal(shape[1]) / 9)
    return x


def run(job, **replaced):
    """The float model's outputs on unseen inputs, and the result's."""
    return (session(model).run(None, job.unseen | replaced) for model in (job.model, job.output))


def formats(report):
    return {layer.weights for layer in report.layers} - {None}


def test_masked_logits_do_not_flatter_the_figure(tmp_path):
    def policy(b):
        logits = dense(b, b.input("n", 96, name="x"), 96, 192, 40)
        b.output(b.Where(b.input("n", 40, dtype=bool, name="allowed"), logits, -1e9))

    report = (job := Job(tmp_path, policy))(objective="size")
    (y,), (guess,) = run(job)
    allowed = job.unseen["allowed"]
    assert 20 < decibels(y[allowed], guess[allowed]) == pytest.approx(report.sqnr_db, abs=2)


def test_an_input_that_is_passed_through_does_not_drown_the_correction(tmp_path):
    def denoiser(b):
        x = b.input("n", 24, 6, 6, name="x")
        hidden = b.Relu(b.Conv(x, b.filters(48, 24, 3, 3), pads=[1] * 4))
        correction = b.Conv(hidden, b.filters(24, 48, 3, 3) / 50, pads=[1] * 4)
        b.output(b.Resize(b.Add(x, correction), "", [1.0, 1.0, 2.0, 2.0]))

    report = (job := Job(tmp_path, denoiser))(objective="size")
    (y,), (guess,) = run(job)
    x = job.unseen["x"].repeat(2, 2).repeat(2, 3)
    assert 20 < decibels(y - x, guess - x) == pytest.approx(report.sqnr_db, abs=1)
    assert report.size_ratio < 0.25


def test_scores_hold_beside_boxes_in_pixels(tmp_path):
    def detector(b):
        x = b.input("n", 20, 96, name="x")
        boxes, scores = b.Mul(dense(b, x, 96, 4), 200.0), b.Sigmoid(dense(b, x, 96, 192, 96, 8))
        b.output(b.Concat(boxes, scores, axis=2))

    report = (job := Job(tmp_path, detector))(objective="size")
    (y,), (guess,) = run(job)
    assert min(decibels(y[..., part], guess[..., part]) for part in np.s_[:4, 4:]) > 20
    assert report.size_ratio < 0.25


@pytest.mark.parametrize("as_text", [False, True])
def test_labels_count_beside_a_float(tmp_path, as_text):
    def tagger(b):
        x = b.input("n", 50, 96, name="x")
        labels = b.ArgMax(dense(b, x, 96, 192, 12), axis=2)
        if as_text:
            labels = b.Cast(labels, to=TensorProto.STRING)
        b.output(labels, dtype=object if as_text else np.int64)
        b.output(b.ReduceMean(x, [1]))

    report = (job := Job(tmp_path, tagger))(objective="size")
    (labels, _), (guesses, _) = run(job)
    assert np.mean(labels == guesses) > 0.95
    assert report.size_ratio < 0.3


def test_each_tensor_of_a_sequence_counts(tmp_path):
    def listing(b):
        x = b.input("n", 96, name="x")
        listed = b.SequenceConstruct(dense(b, x, 96, 192, 96), b.Mul(x, 1000.0))
        b.graph.output.append(onnx.helper.make_tensor_sequence_value_info(listed, 1, None))

    report = (job := Job(tmp_path, listing))(objective="size")
    ((y, _),), ((guess, _),) = run(job)
    assert 20 < decibels(y, guess) == pytest.approx(report.sqnr_db, abs=1.5)


@pytest.mark.parametrize("selection", ["threshold", "top"])
def test_detections_are_matched_whatever_their_order(tmp_path, selection):
    def detector(b):
        found = dense(b, b.input(1, 300, 96, name="x"), 96, 256, 5)
        rows = b.Squeeze(found, [0])
        scores = b.Gather(rows, 4, axis=1)
        if selection == "top":
            b.output(b.Gather(rows, b.TopK(scores, [60], outputs=2)[1]))
        else:
            b.output(b.Compress(rows, b.Greater(scores, 0.3), axis=0))

    report = (job := Job(tmp_path, detector))()
    assert report.size_ratio < 0.35
    shares = []
    for index in range(8):
        (y,), (guess,) = run(job, x=job.unseen["x"][index : index + 1])
        shares.append(np.mean(np.abs(y[:, None] - guess).max(2).min(1) < 0.2))
    assert np.mean(shares) > 0.9


def recurrent(b):
    x, state = b.input("n", 24, 5, 5, name="x"), b.input("n", 24, 5, 5, name="state")
    joined = b.Concat(b.Conv(b.Mul(x, 0.1), b.filters(24, 24, 1, 1)), state, axis=1)
    hidden = b.Relu(b.Conv(joined, b.filters(48, 48, 3, 3), pads=[1] * 4))
    b.output(b.Conv(hidden, b.filters(24, 48, 3, 3), pads=[1] * 4))


def test_a_state_that_is_always_zero_decides_no_format(tmp_path):
    job = Job(tmp_path, recurrent, state=np.zeros_like)
    report = job(objective="size")
    assert job.sqnr() > 30
    assert report.size_ratio < 0.3
    assert "'state' is zero in every sample" in report.notes[0]


def test_frequencies_hold_far_past_the_samples_positions(tmp_path):
    def timed(b):
        rates = np.geomspace(1, 1e-4, 96, dtype=np.float32)
        angles = b.MatMul(b.input("n", 1, name="time"), rates[None])
        b.output(dense(b, b.Add(b.Sin(angles), b.input("n", 96, name="x")), 96, 192, 96))

    (job := Job(tmp_path, timed))(objective="size")
    (y,), (guess,) = run(job, time=job.unseen["time"] * 1e4)
    assert decibels(y, guess) > 20


@pytest.mark.parametrize("reading", ["gathered", "sliced"])
def test_a_table_of_which_samples_reach_the_start_keeps_eight_bits(tmp_path, reading):
    def positioned(b):
        table = b.normal(512, 96) * np.linspace(0.01, 2, 512, dtype=np.float32)[:, None]
        length = b.Shape(x := b.input(1, "length", 96, name="x"), start=1, end=2)
        if reading == "sliced":
            places = b.Slice(table, [0], length)
        else:
            places = b.Gather(table, b.Range(0, b.Squeeze(length), 1))
        b.output(b.Add(b.Tanh(x), places))

    (job := Job(tmp_path, positioned))(objective="size")
    (y,), (guess,) = run(job, x=np.zeros((1, 512, 96), np.float32))
    assert decibels(y[0], guess[0]) > 35


def test_experts_that_few_samples_reach_keep_eight_bits(tmp_path):
    def experts(b):
        y = x = b.input("n", 96, name="x")
        route = b.input("n", dtype=np.int64, name="route")
        for expert in range(3):
            rows = b.Transpose(b.NonZero(b.Equal(route, expert)))
            y = b.ScatterND(y, rows, dense(b, b.GatherND(x, rows), 96, 96))
        b.output(y)

    job = Job(tmp_path, experts, route=lambda route: (route == 0).astype(np.int64))
    job(objective="size")
    for expert in 1, 2:
        (y,), (guess,) = run(job, route=np.full(64, expert))
        assert decibels(y, guess) > 28


def test_a_router_keeps_its_choices(tmp_path):
    def routed(b):
        x = b.input("n", 6, 64, name="x")
        choice = b.ArgMax(b.MatMul(x, b.matrix(64, 8)), axis=2, keepdims=0)
        b.output(b.MatMul(b.Unsqueeze(x, [2]), b.Gather(b.matrix(8, 64, 64), choice)))

    report = (job := Job(tmp_path, routed))()
    job.unseen = {"x": np.random.default_rng(1).standard_normal((2000, 6, 64), np.float32)}
    assert job.sqnr() > 20
    assert report.size_ratio < 0.3


def test_strings_and_minus_infinity_are_samples_like_any_other(tmp_path):
    words = np.array(["zero", "één", "two words", "", "four", "5", "six", "seven"])

    def worded(b):
        table = {"keys_strings": words.tolist(), "values_int64s": range(8)}
        text = b.input("n", 5, dtype=object, name="text")
        rows = b.Gather(b.normal(8, 96), b.LabelEncoder(text, domain="ai.onnx.ml", **table))
        b.model.opset_import[-1].version = 2
        b.output(b.Softmax(b.Add(dense(b, rows, 96, 96), b.input("n", 1, 96, name="mask"))))

    def hidden(mask):
        return np.where(mask > 1, -np.inf, 0).astype(np.float32)

    job = Job(tmp_path, worded, text=lambda numbers: words[numbers.astype(int)], mask=hidden)
    job.unseen = dict(np.load(job.samples))
    assert job().size_ratio < 0.35
    assert job.sqnr() > 20


def test_bfloat16_weights_are_quantized_though_nothing_here_runs_them(tmp_path):
    def brain(b):
        x = b.Cast(b.input("n", 200, name="x"), to=TensorProto.BFLOAT16)
        b.output(b.Cast(b.MatMul(x, b.matrix(200, 256).astype(ml_dtypes.bfloat16)), to=1))

    report = Job(tmp_path, brain)()
    assert (formats(report), report.sqnr_db, report.memory_bytes) == ({"w8"}, None, None)


@pytest.mark.parametrize("is_reshaped", [False, True])
def test_a_table_of_positions_may_be_resized(tmp_path, is_reshaped):
    def vision(b):
        x, table = b.input("n", 5, 5, 64, name="x"), b.normal(1, 9, 9, 64)
        if is_reshaped:
            table = b.Reshape(table, b.Concat([1, 9, 9], b.Shape(x, start=3), axis=0))
        sizes = b.Concat([1, 64], b.Shape(x, start=1, end=3), axis=0)
        places = b.Resize(b.Transpose(table, perm=[0, 3, 1, 2]), "", "", sizes, mode="cubic")
        b.output(dense(b, b.Add(x, b.Transpose(places, perm=[0, 2, 3, 1])), 64, 192, 64))

    assert (job := Job(tmp_path, vision))().size_ratio < 0.3
    assert job.sqnr() > 20


def spectrum(b):
    power = b.Mul(x := b.input("n", 128, name="x"), x)
    bands = b.MatMul(b.Mul(power, b.Mul(power, power)), np.eye(64, dtype=np.float32).repeat(2, 0))
    b.output(dense(b, b.Log(b.Add(bands, np.full(64, 1e-10, np.float32))), 64, 256, 256, 64))


def test_a_logarithm_of_small_sums_is_no_conflict(tmp_path):
    assert (job := Job(tmp_path, spectrum))().size_ratio < 0.4
    assert job.sqnr() > 20


@pytest.mark.parametrize("objective", ["balanced", "fidelity"])
def test_a_layer_that_is_far_worse_than_priced_is_found(tmp_path, monkeypatch, objective):
    def priced_as_exact(self, anchor, format):
        costs = rounding(self, anchor, format)
        return costs._replace(noise=0) if anchor.value in first_layer(self.graph) else costs

    def first_layer(graph):
        op = next(site.op for site in graph.sites if site.op.name == "onnx.Conv")
        return {*op.operands, *op.results}

    def logarithm(b):
        x = b.Exp(b.Mul(b.input("n", 16, 12, 12, name="x"), 4.0))
        x = b.Log(b.Add(b.Conv(x, np.abs(b.filters(48, 16, 1, 1)) ** 4), 1e-9))
        b.output(b.Conv(b.Tanh(b.Conv(x, b.filters(96, 48, 3, 3) / 9)), b.filters(96, 96, 3, 3)))

    rounding = Pricer._rounding
    monkeypatch.setattr(Pricer, "_rounding", priced_as_exact)
    job = Job(tmp_path, logarithm)
    report = job(objective=objective, max_size=0.262)
    assert job.sqnr() > 20
    assert report.layers[2].weights in ("float", "f16")
    assert op_types(onnx.load(job.output).graph)["Log"] == 1
