import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from quantsat.app.html_report import render
from quantsat.solver.backends.onnxruntime import model
from quantsat.solver.flow import compare_models
from quantsat.solver.options import CompareOptions
from tests.onnx_models import session
from tests.solver.quantizing import Job, decibels

WIDTH, HIDDEN, ROWS = 256, 512, 4096
GAINS = np.where(np.isin(np.arange(HIDDEN), [7, 300]), 60, 1).astype(np.float32)


def gelu(b, x):
    return b.Mul(b.Mul(x, b.Add(b.Erf(b.Div(x, 2**0.5)), 1.0)), 0.5)


def widened(b, x):
    return b.Add(b.normal(HIDDEN), b.MatMul(x, b.matrix(WIDTH, HIDDEN) * GAINS))


def narrowed(b, hidden):
    return b.Add(b.MatMul(hidden, b.matrix(HIDDEN, WIDTH) / GAINS[:, None]), b.normal(WIDTH))


def perceptron(b):
    b.output(narrowed(b, gelu(b, widened(b, b.input("n", 4, WIDTH)))))


def gated(b):
    x = b.input("n", 4, WIDTH)
    gate = b.Sigmoid(b.MatMul(x, b.matrix(WIDTH, HIDDEN)))
    b.output(narrowed(b, b.Mul(gate, widened(b, x))))


def of_gemms(b):
    first = (b.matrix(WIDTH, HIDDEN) * GAINS).T.copy()
    hidden = b.Relu(b.Gemm(b.input("n", WIDTH), first, b.normal(HIDDEN), transB=1))
    b.output(b.Gemm(hidden, b.matrix(HIDDEN, WIDTH) / GAINS[:, None], b.normal(WIDTH)))


def with_hidden_output(b):
    hidden = gelu(b, widened(b, b.input("n", 4, WIDTH)))
    b.output(b.Concat(narrowed(b, hidden), hidden, axis=-1))


def with_hidden_added(b):
    hidden = b.Relu(widened(b, b.input("n", WIDTH)))
    b.output(b.Gemm(hidden, b.matrix(HIDDEN, HIDDEN) / GAINS[:, None], hidden))


def sparse(b, array):
    indices = np.flatnonzero(array)
    parts = numpy_helper.from_array(array.flat[indices], "sparse"), numpy_helper.from_array(indices)
    b.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, array.shape))
    return "sparse"


def with_sparse_shift(b):
    hidden = b.Relu(widened(b, b.input("n", 4, WIDTH)))
    b.output(narrowed(b, b.Add(hidden, sparse(b, GAINS - 1))))


def with_sparse_reader(b):
    hidden = b.Relu(widened(b, b.input("n", 4, WIDTH)))
    b.output(b.MatMul(hidden, sparse(b, np.eye(HIDDEN, WIDTH, dtype=np.float32))))


UNMOVABLE = [with_hidden_output, with_hidden_added, with_sparse_shift, with_sparse_reader]


def has_branch(job):
    return any(node.name.endswith("/joined") for node in onnx.load(job.output).graph.node)


@pytest.mark.parametrize("build", [perceptron, gated, of_gemms, *UNMOVABLE])
def test_the_float_model_computes_the_same(build, tmp_path):
    (job := Job(tmp_path, build))(pin=["*=float"])
    (y,), (guess,) = (session(each).run(None, job.unseen) for each in (job.model, job.output))
    np.testing.assert_allclose(guess, y, rtol=1e-5, atol=1e-4)
    assert has_branch(job) == (build not in UNMOVABLE)


def test_integer_kernels_gain_from_moving_outlier_neurons(tmp_path, monkeypatch):
    job, demands = (
        Job(tmp_path, perceptron),
        {"pin": ["onnx.MatMul=dynamic8"], "objective": "fidelity"},
    )
    assert job(**demands).notes == []
    with_branch = job.sqnr()
    monkeypatch.setattr(model, "find_outliers", lambda *_: [])
    job(cache="another", **demands)
    assert with_branch > job.sqnr() + 10


def test_a_comparison_does_not_take_moved_neurons_for_errors(tmp_path):
    (job := Job(tmp_path, perceptron))(min_sqnr=30)
    files = job.model, job.output, job.samples
    report = compare_models(*files, CompareOptions(), cache=tmp_path / "cache")
    assert has_branch(job)
    assert min(layer.sqnr_db for layer in report.layers) > 28


def table(b):
    rows = b.normal(ROWS, 128) + b.normal(128)
    b.output(b.Gather(rows, b.input("n", 32, name="ids", dtype=np.int64)))


def like_words(ids):
    """A few rows take most lookups. Half are counted from the end."""
    ranks = np.random.default_rng(len(ids)).zipf(1.6, ids.shape) % ROWS
    return ranks - ROWS * (ids % 2)


def test_frequent_rows_keep_the_float_results_for_every_row(tmp_path):
    (job := Job(tmp_path, table, ids=like_words))(pin=["*=float"])
    job.unseen = {"ids": np.arange(-ROWS, ROWS).reshape(-1, 32)}
    assert has_branch(job)
    assert job.sqnr() > 100


def test_a_branch_s_nodes_have_names_of_their_own_and_no_pin_is_offered_for_them(tmp_path):
    report = (job := Job(tmp_path, table, ids=like_words))(pin=["*=float"])
    names = [node.name for node in onnx.load(job.output).graph.node]
    assert all(names)
    assert len({layer.name for layer in report.layers}) == len(report.layers) > 1
    assert render(report).count('<code class="pin">') == 1


def test_a_huge_row_does_not_drown_the_others(tmp_path):
    def with_mask(b):
        rows = b.normal(ROWS, 128)
        rows[-1] = -1e9
        b.output(b.Gather(rows, b.input("n", 32, name="ids", dtype=np.int64)))

    (job := Job(tmp_path, with_mask, ids=lambda ids: like_words(ids) % 1024))(pin=["*=float"])
    (y,), (guess,) = (session(each).run(None, job.unseen) for each in (job.model, job.output))
    np.testing.assert_allclose(guess, y, atol=1e-5)


def test_frequent_rows_lower_a_coarse_table_s_noise(tmp_path, monkeypatch):
    job, fresh = Job(tmp_path, table, ids=like_words), {"ids": like_words(np.ones((99, 32), int))}

    def sqnr(cache):
        job(cache, max_size=0.14)
        return decibels(*(session(each).run(None, fresh)[0] for each in (job.model, job.output)))

    with_branch = sqnr("cache")
    monkeypatch.setattr(model, "find_frequent_rows", lambda *_: [])
    assert with_branch > sqnr("another") + 6
