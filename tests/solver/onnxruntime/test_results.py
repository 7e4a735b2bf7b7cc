"""The file that is written: valid, as declared, right however it is run, and lean once loaded."""

import itertools
import json
import os
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest

from quantsat.ir.errors import InputError
from quantsat.solver import flow
from quantsat.solver.errors import ConflictError
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.profile.file import is_timed_here
from quantsat.solver.targets import load_target
from tests.onnx_models import session
from tests.solver.quantizing import Job, convolutions, decibels, declared, products


def everything(b):
    """A convolution, a pool, products and a table."""
    x = b.Relu(b.Conv(b.input("n", 16, 8, 8, name="x"), b.filters(32, 16, 3, 3), pads=[1] * 4))
    x = b.Conv(b.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), b.filters(8, 32, 1, 1))
    rows = b.Gather(b.normal(8, 128), b.input("n", dtype=np.int64, name="row"))
    x = b.Tanh(b.MatMul(b.Add(b.Flatten(x), rows), b.matrix(128, 128)))
    b.output(b.MatMul(x, b.matrix(128, 64)), shape=["n", None])
    onnx.helper.set_model_props(b.model, {"classes": "cat, dog"})
    b.graph.doc_string, b.graph.input[0].doc_string = "A little of everything.", "An image."


FORMS = {
    **{kernel: [f"matmul*={kernel}"] for kernel in ("static8", "smoothed8", "blocks8", "blocks4")},
    **{format: [f"*={format}"] for format in ("f16", "w6", "w5", "w4", "w3")},
    "convolutions": ["conv*=static8", "conv*=w4", "matmul*=dynamic8", "gather*=table"],
    "dequantized": ["conv*=dequantized", "maxpool*=static8"],
}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return Job(tmp_path_factory.mktemp("everything"), everything, opset=17)


@pytest.mark.parametrize("form", FORMS)
def test_a_result_is_valid_as_declared_and_right_under_any_session_options(job, form):
    report = job(objective="fidelity", pin=FORMS[form])
    onnx.checker.check_model(job.output, full_check=True)
    assert declared(job.output) == declared(job.model)
    (y,) = session(job.model).run(None, job.unseen)
    levels = onnxruntime.GraphOptimizationLevel.__members__.values()
    for level, prepacking in itertools.product(levels, "01"):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = level
        options.add_session_config_entry("session.disable_prepacking", prepacking)
        (guess,) = onnxruntime.InferenceSession(job.output, options).run(None, job.unseen)
        assert decibels(y, guess) > report.sqnr_db - 2


def test_a_result_that_the_checker_refuses_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr("quantsat.ir.formats.onnx.interface.Interface.declare", lambda *_: None)
    monkeypatch.setattr("quantsat.ir.formats.onnx.exporter.type_to_proto", lambda _: None)
    monkeypatch.setattr(
        "quantsat.solver.backends.onnxruntime.model.require_loadable", lambda *_: None
    )
    job = Job(tmp_path, everything)
    job.samples = None
    with pytest.raises(InputError, match=r"onnx\.checker refuses the quantized model"):
        job()
    assert not job.output.exists()


def test_an_optional_input_stays_one(tmp_path):
    def tempered(b):
        products(b)
        b.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(2), "temperature"))
        logits = b.graph.output.pop().name
        b.output(b.Div(b.Mul(logits, [1.0]), b.input(name="temperature")))

    (job := Job(tmp_path, tempered))()
    assert job.sqnr() > 20
    job.unseen["temperature"] = np.array(0.5, np.float32)
    assert job.sqnr() > 20


def test_an_op_that_was_retired_still_quantizes(tmp_path):
    def scaled(b):
        b.model.ir_version = 4
        x = b.ImageScaler(b.input("n", 16, 8, 8, name="x"), scale=0.5, bias=[0.1] * 16)
        b.output(b.Crop(b.Conv(x, b.filters(64, 16, 3, 3)), border=[1, 1, 0, 0]))

    assert (job := Job(tmp_path, scaled, opset=8))().size_ratio < 0.3
    assert job.sqnr() > 20


def test_an_op_that_only_the_result_lacks_is_an_error(tmp_path, monkeypatch):
    def scaled(b):
        b.output(b.MatMul(b.Affine(b.input("n", 64), alpha=2.0, beta=0.0), b.matrix(64, 64)))

    upgrading = sys.modules["quantsat.ir.formats.onnx.upgrade"]
    monkeypatch.setattr(upgrading, "replace_retired_ops", lambda _: None)
    monkeypatch.setattr("quantsat.ir.formats.onnx.validation.NodeChecker.check", lambda *_: None)
    job = Job(tmp_path, scaled, opset=9)
    job.samples = None
    with pytest.raises(InputError, match="Affine"):
        job()


def test_a_float_pool_stays_one_before_integer_layers(job):
    first, second = (n.name for n in onnx.load(job.model).graph.node if n.op_type == "Conv")
    job(pin=[f"{first}=float", "maxpool*=float", f"{second}=static8"])
    session(job.output, path := job.folder / "fused.onnx")
    order = [node.op_type for node in onnx.load(path).graph.node]
    assert order.index("MaxPool") < order.index("QuantizeLinear")


@pytest.mark.parametrize(
    ("form", "version", "needs"),
    [
        ("w6", None, "1.17"),
        ("blocks8", None, "1.22"),
        ("w4", None, "1.23"),
        ("w4", "1.22.1", "1.17"),
        ("blocks4", "1.17", "1.17"),
    ],
)
def test_the_report_says_what_loads_the_result(tmp_path, form, version, needs):
    def with_old_ir_version(b):
        everything(b)
        b.model.ir_version = 10 if version == "1.17" else 8

    job = Job(tmp_path, with_old_ir_version, opset=17)
    report = job(objective="fidelity", pin=FORMS[form], runtime_version=version)
    assert report.needs == f"onnxruntime>={needs}"


def test_what_an_old_runtime_lacks_is_named(job, tmp_path):
    with pytest.raises(InputError, match=r"ONNX Runtime 1\.21 has no kernel for 8-bit blocks"):
        job(pin=FORMS["blocks8"], runtime_version="1.21")
    with pytest.raises(InputError, match=r"at opset 21, needs ONNX Runtime 1\.18"):
        Job(tmp_path, products)(runtime_version="1.17")
    with pytest.raises(ValueError, match=r"a version from 1\.17 on"):
        QuantizeOptions(runtime_version=1.20)


def test_an_opset_with_no_quantize_linear_still_gets_dynamic_kernels(tmp_path):
    report = Job(tmp_path, products, opset=28)(objective="latency")
    assert "smoothed8" in {layer.kernel for layer in report.layers}


def large(b):
    x = b.input("n", 1000, name="x")
    for _ in range(8):
        x = b.Tanh(b.MatMul(x, b.matrix(1000, 1000)))
    b.output(x)


def resident_bytes(path):
    program = (
        "import sys, psutil, onnxruntime; used = lambda: psutil.Process().memory_info().rss;"
        "before = used(); model = onnxruntime.InferenceSession(sys.argv[1]); print(used() - before)"
    )
    return int(subprocess.check_output([sys.executable, "-c", program, path]))


@pytest.mark.skipif(sys.platform != "linux", reason="the memory model is of Linux's allocator")
def test_loaded_memory_keeps_to_its_limit(tmp_path):
    job = Job(tmp_path, large)
    as_float = resident_bytes(job.model)
    report = job()
    assert resident_bytes(job.output) < 0.65 * as_float
    assert report.memory_bytes == pytest.approx(resident_bytes(job.output), rel=0.15)
    assert report.float_memory_bytes == pytest.approx(as_float, rel=0.15)
    assert report.load_seconds > 0
    report = job(max_size=0.2)
    assert max(resident_bytes(job.output), report.memory_bytes) < 1.1 * as_float + (16 << 20)
    assert job(max_size=0.2, max_memory=3).sqnr_db > report.sqnr_db + 1
    assert job(max_size=0.2, max_memory="36MB").memory_bytes < 36e6
    with pytest.raises(ConflictError, match="max_memory 1MB cannot be met") as caught:
        job(max_memory="1MB")
    assert job(max_memory=f"{caught.value.nearest['max_memory']:.0f}B").memory_bytes < as_float
    with pytest.raises(ConflictError, match=r"max_memory \(by default") as caught:
        job(pin=["*=w6"], min_sqnr=5)
    assert job(pin=["*=w6"], min_sqnr=5, **caught.value.nearest).size_ratio < 0.2


@pytest.mark.skipif(not is_timed_here(load_target("onnxruntime")), reason="nothing is timed here")
def test_the_result_is_timed_without_changing_its_bytes(job, monkeypatch):
    written, threads = set(), []
    for ratio in 0.25, 2:

        def timed(candidate, *_, ratio=ratio):
            threads.append(candidate._session.get_session_options().intra_op_num_threads)
            return ratio

        monkeypatch.setattr("quantsat.solver.verify.trial.time_ratio", timed)
        report = job(threads=2)
        assert (report.speedup, report.speedup_measured) == (1 / ratio, True)
        written.add(job.output.read_bytes())
    assert (len(written), threads) == (1, [2, 2])
    assert "ran slower than float" in report.notes[-1]


def test_a_profile_is_for_its_own_threads(job):
    profile = job.folder / "profile.json"
    profile.write_text(json.dumps({"target": "onnxruntime", "latency": {}}))
    with pytest.raises(InputError, match="this profile is for threads 1, not 4"):
        job(profile=str(profile), threads=4)


@pytest.mark.parametrize("in_place", [False, True])
def test_a_model_that_is_replaced_during_a_run_poisons_nothing(tmp_path, monkeypatch, in_place):
    job, other = Job(tmp_path, convolutions), tmp_path / "other.onnx"
    first, model = job.model.read_bytes(), onnx.load(job.model)
    for tensor in model.graph.initializer:
        tensor.raw_data = (-onnx.numpy_helper.to_array(tensor)).tobytes()
    onnx.save(model, other)

    def open_while_replacing(*arguments):
        job.model.write_bytes(other.read_bytes()) if in_place else other.replace(job.model)
        monkeypatch.undo()
        return flow.read_data(*arguments)

    monkeypatch.setattr(flow, "read_data", open_while_replacing)
    job()
    during = job.output.read_bytes()
    job()
    assert job.sqnr() > 20
    job.model.write_bytes(first)
    job(cache="fresh")
    assert job.output.read_bytes() == during


_RUNNER = """
import sys, numpy
feed = dict(numpy.load("feed.npz"))
if sys.argv[1] == "openvino":
    import openvino
    try:
        model = openvino.compile_model("out.onnx", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    except RuntimeError:
        sys.exit(3)
    numpy.save("y.npy", model(feed)[0])
else:
    import onnxruntime
    numpy.save("y.npy", onnxruntime.InferenceSession("out.onnx").run(None, feed)[0])
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "package",
    [*(f"onnxruntime=={each}.*" for each in ("1.17", "1.18", "1.21", "1.22", "1.23")), "openvino"],
)
def test_a_result_is_right_in_other_runtimes(job, tmp_path, package):
    """OpenVINO may refuse it. Without its dependencies, it has no usage reporting."""
    name, _, version = package.removesuffix(".*").partition("==")
    wanted = [package, "numpy<2"] if version in ("1.17", "1.18") else [package]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path]
    subprocess.run([*pip, *wanted], check=True)
    np.savez(job.folder / "feed.npz", **job.unseen)
    (y,), loaded = session(job.model).run(None, job.unseen), 0
    for form, pins in FORMS.items():
        if form == "blocks8" and version and version < "1.22":
            continue
        report = job(objective="fidelity", pin=pins, runtime_version=version or None)
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        run = subprocess.run([sys.executable, "-c", _RUNNER, name], cwd=job.folder, env=environment)
        if run.returncode != 3:
            assert run.returncode == 0
            assert decibels(y, np.load(job.folder / "y.npy")) > report.sqnr_db - 3, form
            loaded += 1
    assert loaded > len(FORMS) / 2
