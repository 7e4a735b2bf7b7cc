from quantsat.solver.price.noise import MeasuredNoise
from quantsat.solver.verify.repricing import Repricing
from tests.solver.quantizing import Job


def two_products(b):
    hidden = b.MatMul(b.input("n", 8, 256), b.matrix(256, 256))
    b.output(b.MatMul(hidden, b.matrix(256, 256)))


def test_a_coarse_weight_that_was_priced_too_low_is_measured_and_replaced(tmp_path, monkeypatch):
    job, priced = Job(tmp_path, two_products), MeasuredNoise.noise

    def too_low(self, anchor, format, smoothed=False):
        return priced(self, anchor, format, smoothed) / (8 if format.bits == 3 else 1)

    monkeypatch.setattr(MeasuredNoise, "noise", too_low)
    report = job(max_size=0.135)
    assert "w3" not in {layer.weights for layer in report.layers}
    repriced = job.sqnr()
    monkeypatch.setattr(Repricing, "__call__", lambda *_: False)
    job(max_size=0.135)
    assert repriced > job.sqnr() + 1
