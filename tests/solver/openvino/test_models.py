"""ONNX for OpenVINO, judged by running the result there."""

import sys

import numpy as np
import onnx
import pytest

import quantsat
from quantsat.ir.errors import InputError
from quantsat.solver.verify import trial
from tests.solver.quantizing import Job, convolutions, decibels, products
from tests.test_pass_pages import code_blocks

STANDARD = {"Cast", "DequantizeLinear", "Gather", "Mul", "QuantizeLinear"}


@pytest.fixture(autouse=True)
def unmeasured_loading(monkeypatch):
    """That takes two more processes. The commands in the manual cover it."""
    monkeypatch.setattr(trial, "_measure_loading", lambda *_: None)


def compiled(path):
    sys.modules["openvino_telemetry"] = None
    import openvino

    return openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})


def sqnr(job):
    return decibels(*(compiled(path)(job.unseen)[0] for path in (job.model, job.output)))


def added_ops(job):
    before, after = (onnx.load(path).graph.node for path in (job.model, job.output))
    return {(n.domain, n.op_type) for n in after} - {(n.domain, n.op_type) for n in before}


@pytest.mark.parametrize("build", [convolutions, products])
def test_a_model_is_standard_and_runs_in_integers(tmp_path, build):
    report = (job := Job(tmp_path, build))(target="openvino", pin=["*=static8"])
    assert added_ops(job) <= {("", name) for name in STANDARD}
    assert job.size() < 0.3
    assert report.needs.startswith("openvino>=")
    # Without smoothing, the large channels of `products` leave under 20 dB.
    assert min(sqnr(job), job.sqnr(), report.sqnr_db) > 26
    info = [op.get_rt_info() for op in compiled(job.output).get_runtime_model().get_ops()]
    layers = [
        each for each in info if each["layerType"].astype(str) in ("Convolution", "FullyConnected")
    ]
    assert {each["runtimePrecision"].astype(str) for each in layers} <= {"u8", "i8"} and layers
    assert quantsat.check(job.output, "openvino").violations == []


@pytest.mark.parametrize(("target", "is_safe"), [("openvino", True), ("openvino-vnni", False)])
def test_only_the_target_for_vnni_can_overflow_16_bits(tmp_path, target, is_safe):
    (job := Job(tmp_path, products))(target=target, pin=["*=static8"])
    stored = map(onnx.numpy_helper.to_array, onnx.load(job.output).graph.initializer)
    pairs = [each[::2] + each[1::2].astype(int) for each in stored if each.ndim == 2]
    assert (255 * max(np.abs(each).max() for each in pairs) < 1 << 15) == is_safe


def test_smoothing_keeps_a_float_model_s_results(tmp_path):
    (job := Job(tmp_path, products))(target="openvino", pin=["*=float"])
    assert sqnr(job) > 100


def test_compare_measures_in_openvino(tmp_path):
    (job := Job(tmp_path, convolutions))(target="openvino")
    np.savez(tmp_path / "unseen.npz", **job.unseen)
    samples = tmp_path / "unseen.npz"
    report = quantsat.compare(job.model, job.output, samples=samples, target="openvino")
    assert report.sqnr_db == pytest.approx(sqnr(job), abs=0.5)
    assert report.needs.startswith("openvino>=")


def test_a_target_for_another_runtime_extends_it(tmp_path):
    (target := tmp_path / "target.yaml").write_text(*code_blocks("openvino.md", "yaml"))
    (job := Job(tmp_path, convolutions))(target=str(target), pin=["*=static8"])
    graph = onnx.load(job.output).graph
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    points = [stored[node.input[2]] for node in graph.node if node.op_type == "QuantizeLinear"]
    assert {(each.dtype.name, each.item()) for each in points} == {("int8", 0)}
    assert sqnr(job) > 20


def test_options_for_other_runtimes_are_refused(tmp_path):
    job = Job(tmp_path, convolutions)
    for option, value in ("runtime_version", "1.20"), ("integer_io", True):
        with pytest.raises(InputError, match=f"{option}: is for"):
            job(target="openvino", **{option: value})
