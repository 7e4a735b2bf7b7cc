import numpy as np
import pytest

from quantsat.solver.backends.onnxruntime import model
from tests.solver.quantizing import Job


def uneven_channels(b):
    """A residual block and a depthwise convolution, on channels whose sizes differ 300-fold."""
    sizes = np.geomspace(1, 300, 24, dtype=np.float32)[:, None, None, None]
    x = b.Relu(b.Conv(b.input("n", 8, 8, 8), b.filters(24, 8, 1, 1) * sizes, sizes.ravel() / 9))
    inner = b.Relu(b.Conv(x, b.filters(32, 24, 1, 1) / sizes[None, ..., 0]))
    x = b.Add(x, b.Conv(inner, b.filters(24, 32, 1, 1) * sizes))
    x = b.Conv(b.MaxPool(x, kernel_shape=[2, 2]), b.filters(24, 1, 3, 3) / sizes, group=24)
    b.output(b.Conv(x, b.filters(16, 24, 1, 1)))


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path, uneven_channels)


def test_the_float_model_computes_the_same(job):
    job(pin=["*=float"])
    assert job.sqnr() > 100


def test_integer_kernels_gain_from_it(job, monkeypatch):
    demands = {"objective": "fidelity", "pin": ["*=static8"]}
    job(**demands)
    equalized = job.sqnr()
    monkeypatch.setattr(model, "equalize", lambda *_: None)
    job(cache="another", **demands)
    assert equalized > job.sqnr() + 10


def cancelled_term(b):
    """One channel of the second term is far below zero, where the ReLU hides it."""
    x = b.Relu(b.Conv(b.input("n", 8, 8, 8), b.filters(24, 8, 1, 1)))
    bias = np.where(np.arange(24), 0, -200).astype(np.float32)
    x = b.Relu(b.Add(x, b.Conv(x, b.filters(24, 24, 3, 3), bias, pads=[1] * 4)))
    b.output(b.Conv(x, b.filters(16, 24, 1, 1)))


def test_a_term_s_range_leaves_out_what_the_relu_after_its_sum_hides(tmp_path):
    (job := Job(tmp_path, cancelled_term))(objective="fidelity", pin=["*=static8"])
    assert job.sqnr() > 25
