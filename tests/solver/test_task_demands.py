"""Demands in the task's terms, checked on fresh inputs."""

import numpy as np
import pytest
from onnxruntime.quantization import QuantType, quantize_dynamic
from scipy.special import rel_entr, softmax

import quantsat
from quantsat import ConflictError, InputError
from tests.onnx_models import Builder, session
from tests.solver.quantizing import decibels


class Classifier:
    def __init__(self, folder, tail=lambda b, logits, hidden: b.output(logits)):
        b = Builder()
        hidden = b.Relu(b.MatMul(b.input("n", 48, name="x"), b.matrix(48, 192)))
        hidden = b.Tanh(b.MatMul(hidden, b.matrix(192, 192)))
        tail(b, b.Gemm(hidden, 8 * b.matrix(192, 10), b.normal(10, scale=0.1)), hidden)
        self.model, self.output = b.save(folder), folder / "out.onnx"
        self.x, self.fresh = b.normal(128, 48), b.normal(4000, 48)

    def __call__(self, count=128, **options):
        samples = ({"x": row} for row in self.x[:count])
        return quantsat.quantize(self.model, self.output, samples=samples, **options)

    def outputs(self, x=None, index=0):
        feed = {"x": self.fresh if x is None else x}
        return [session(each).run(None, feed)[index] for each in (self.model, self.output)]

    def labels(self, x):
        (logits, *_) = session(self.model).run(None, {"x": x})
        return (logits + np.random.default_rng(1).gumbel(size=logits.shape)).argmax(1)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return Classifier(tmp_path_factory.mktemp("classifier"))


def measured(y, guess):
    lengths = np.linalg.norm(y, axis=1) * np.linalg.norm(guess, axis=1)
    return {
        "agreement": np.mean(y.argmax(1) == guess.argmax(1)),
        "kl": rel_entr(softmax(y, 1), softmax(guess, 1)).sum(1).mean(),
        "cosine": np.mean((y * guess).sum(1) / lengths),
    }


@pytest.mark.parametrize(
    ("option", "loose", "tight"),
    [("min_agreement", 0.7, "98%"), ("max_kl", 0.2, 0.001), ("min_cosine", 0.95, 0.9999)],
)
def test_a_demand_holds_and_replaces_the_default(job, option, loose, tight):
    name, sign = option[4:], -1 if option == "max_kl" else 1
    reports = []
    for asked in loose, tight:
        reports.append(job(objective="size", **{option: asked}))
        figure, interval = 0.98 if asked == "98%" else asked, reports[-1].intervals[name]
        assert sign * measured(*job.outputs())[name] >= sign * figure
        assert min(sign * interval.low, sign * interval.high) >= sign * figure
    assert reports[0].sqnr_db < 20 < reports[1].sqnr_db
    assert reports[0].bytes < reports[1].bytes


def test_a_default_run_reports_the_metrics_that_fit(job):
    report = job()
    assert [each.kind for each in report.outputs] == ["scores"]
    assert report.metrics.keys() == {"agreement", "kl", "cosine"}
    for name, figure in measured(*job.outputs()).items():
        assert report.intervals[name].low <= figure <= report.intervals[name].high


def test_accuracy_is_kept_by_the_labels(job):
    report = job(labels=job.labels(job.x), max_accuracy_drop=0.03, objective="size")
    (y, guess), truth = job.outputs(), job.labels(job.fresh)
    assert np.mean(y.argmax(1) == truth) - np.mean(guess.argmax(1) == truth) <= 0.03
    right = job.outputs(job.x)[0].argmax(1) == job.labels(job.x)
    assert report.metrics["float_accuracy"] == pytest.approx(right.mean())
    assert report.size_ratio < 0.25


def test_labels_stay_with_their_samples_when_repeats_are_left_out(job):
    x = np.repeat(job.x[:40], 2, axis=0)
    labels = session(job.model).run(None, {"x": x})[0].argmax(1)
    report = quantsat.quantize(job.model, job.output, samples=({"x": e} for e in x), labels=labels)
    assert report.metrics["float_accuracy"] == 1


def test_the_user_s_own_score_is_kept(job):
    def score(outputs, float_outputs, index):
        (ours,), (theirs,) = outputs.values(), float_outputs.values()
        assert (ours.shape, 0 <= index < 128) == ((1, 10), True)
        return -np.abs(ours - theirs).max()

    report = job(score=score, max_score_drop=0.2, objective="size")
    assert 0.05 < np.abs(np.subtract(*job.outputs())).max(1).mean() <= 0.2
    assert report.metrics["float_score"] == 0 > report.metrics["score"] > -0.2


def test_too_few_samples_are_a_conflict_that_says_how_many_it_takes(job):
    with pytest.raises(ConflictError, match="on 30 distinct samples; it needs 100 or more") as info:
        job(30, min_agreement=0.98)
    assert info.value.conflict == ["min_agreement", "samples"]
    assert job(100, min_agreement=0.98).intervals["agreement"].low >= 0.98


def test_a_conflict_names_the_demands_that_are_missed_and_values_that_work(job):
    demands = {"max_size": 0.17, "min_agreement": 0.98, "max_kl": 1e-4, "min_cosine": 0.5}
    with pytest.raises(ConflictError) as info:
        job(**demands)
    assert set(info.value.conflict) == {"max_size", "min_agreement", "max_kl"}
    size, nearest = info.value.nearest.pop("max_size"), info.value.nearest
    assert (
        job(**demands | nearest).size_ratio <= 0.17 < job(**demands | {"max_size": size}).size_ratio
    )


def with_features(b, logits, hidden):
    b.output(b.Softmax(logits), b.MatMul(hidden, b.matrix(192, 64)))
    b.graph.node[-1].output[0] = b.graph.output[-1].name = "embedding"


def test_an_output_that_no_demand_is_for_keeps_the_default(tmp_path):
    job = Classifier(tmp_path, with_features)
    report = job(min_agreement=0.6, objective="size")
    assert [each.kind for each in report.outputs] == ["scores", "embedding"]
    assert decibels(*job.outputs(index=1)) >= 20
    freed = job(min_agreement=0.6, objective="size", output_kind=["emb*=state"])
    assert (len(freed.outputs), freed.bytes < report.bytes) == (1, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_accuracy_drop": 0.01}, "max_accuracy_drop: needs the samples' labels"),
        ({"min_agreement": 98}, "min_agreement: .*less than 1"),
        ({"labels": [1, 2]}, "2 labels for 128 samples"),
        ({"labels": [10] * 128}, "has the label 10, but .* 0 to 9"),
        ({"output_kind": ["z=scores"]}, "no output matches"),
        ({"output_kind": ["*=labels"]}, "cannot be labels"),
        ({"output_kind": ["*=embedding"], "max_kl": 1}, "max_kl: fits no output: .* has embedding"),
        ({"score": lambda *_: "good"}, "score: must give one number"),
        ({"max_score_drop": 1}, "needs a function"),
    ],
)
def test_a_demand_that_does_not_fit_is_refused(job, options, message):
    with pytest.raises(InputError, match=message):
        job(**options)


def test_another_tool_s_model_is_compared_on_all_samples(tmp_path):
    job = Classifier(tmp_path)
    quantize_dynamic(job.model, job.output, weight_type=QuantType.QUInt8)
    x, labels = job.x[:16], job.labels(job.x[:16])
    report = quantsat.compare(job.model, job.output, samples=[{"x": e} for e in x], labels=labels)
    y, guess = job.outputs(x)
    accuracies = [np.mean(each.argmax(1) == labels) for each in (guess, y)]
    expected = measured(y, guess) | dict(
        zip(["accuracy", "float_accuracy"], accuracies, strict=True)
    )
    assert report.metrics == pytest.approx(expected, rel=0.01)
    assert report.sqnr_db == pytest.approx(decibels(y, guess), abs=0.01)
    assert (report.bytes, report.held_out_samples) == (job.output.stat().st_size, 16)


def test_a_comparison_finds_the_layer_that_was_spoilt(job):
    job(pin=["matmul3=w3"], min_sqnr=0, objective="fidelity")
    report = quantsat.compare(job.model, job.output, samples=[{"x": e} for e in job.x])
    assert report.layers[0].name == "matmul3"
    assert report.layers[0].added_noise > 10 * report.layers[1].added_noise


def test_models_with_other_outputs_are_not_compared(job, tmp_path):
    other = Classifier(tmp_path, lambda b, logits, _: b.output(b.Relu(logits)))
    with pytest.raises(InputError, match="only one of the two models has the output 'gemm"):
        quantsat.compare(job.model, other.model, samples=[{"x": job.x[0]}])


def with_noise(b, logits, _):
    drawn = b.Add(b.RandomNormalLike(logits, scale=3.0), b.RandomUniform(shape=[10], high=2.0))
    b.output(b.Add(logits, drawn), logits)


def test_a_model_that_draws_is_measured_and_still_draws(tmp_path):
    job = Classifier(tmp_path, with_noise)
    report = job(min_sqnr=30, objective="size")
    assert [30 < each.sqnr_db < 40 for each in report.outputs] == [True, True]
    drawn, logits = session(job.output).run(None, {"x": job.fresh})
    assert (drawn - logits).std(0) == pytest.approx(np.full(10, 3), rel=0.1)


def test_draws_that_cannot_be_held_leave_fidelity_unmeasured(tmp_path):
    job = Classifier(tmp_path, lambda b, logits, _: b.output(b.Bernoulli(b.Sigmoid(logits))))
    assert "cannot be held fixed" in job().unmeasured
