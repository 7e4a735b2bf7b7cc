"""The whole flow on small models, judged by ONNX Runtime."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

from quantsat.ir.errors import InputError
from quantsat.solver.backends.onnxruntime import runtime
from quantsat.solver.backends.onnxruntime.inspect.fragment import Fragment
from quantsat.solver.errors import ConflictError
from quantsat.solver.flow import tradeoff_curve
from quantsat.solver.measure.running import RunError
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.profile.file import is_timed_here
from quantsat.solver.targets import load_target
from tests.onnx_models import session
from tests.solver.quantizing import Job, convolutions, products


@pytest.fixture
def cnn(tmp_path):
    return Job(tmp_path, convolutions)


@pytest.fixture
def mlp(tmp_path):
    return Job(tmp_path, products)


def test_the_default_is_small_fast_and_faithful(cnn):
    report = cnn()
    assert cnn.size() == report.size_ratio < 0.3
    assert 20 <= cnn.sqnr() == pytest.approx(report.sqnr_db, abs=0.5)
    assert cnn.fused()["QLinearConv"] == 4
    assert not cnn.fused().keys() & {"Conv", "Relu", "BitShift"}
    assert sum(layer.noise_share for layer in report.layers) == pytest.approx(1)


@pytest.mark.parametrize("floor", [12, 30, 45, 70])
def test_a_fidelity_budget_holds_on_unseen_samples(cnn, floor):
    cnn(min_sqnr=floor)
    assert cnn.sqnr() >= floor


def test_a_size_budget_is_met_and_spent_on_fidelity(cnn):
    reached = []
    for size in 0.14, 0.2, 0.3:
        cnn(max_size=size)
        assert 0.85 * size < cnn.size() <= size
        reached.append(cnn.sqnr())
    assert reached[0] + 6 < reached[1] < reached[2] - 6


@pytest.mark.parametrize(
    ("demands", "conflict"),
    [
        ({"max_size": 0.01}, ["max_size"]),
        ({"max_size": "30KB", "min_sqnr": 40}, ["max_size", "min_sqnr"]),
        ({"max_size": 0.5, "pin": ["conv*=float"]}, ["max_size", "pin.conv*=float"]),
        ({"max_activation_memory": "1KB"}, ["max_activation_memory"]),
    ],
)
def test_a_conflict_writes_nothing_and_its_nearest_values_work(cnn, demands, conflict):
    with pytest.raises(ConflictError) as caught:
        cnn(**demands)
    assert sorted(caught.value.conflict) == conflict
    assert {path.name for path in cnn.folder.iterdir()} == {"cache", "model.onnx", "samples.npz"}
    assert caught.value.nearest.keys() == {name for name in conflict if "." not in name}
    for option, value in caught.value.nearest.items():
        unit = "B" if "KB" in str(demands[option]) else ""
        assert cnn(**demands | {option: f"{value:.12g}{unit}"}).bytes > 0


def test_the_bytes_depend_on_neither_the_cache_nor_the_cores(cnn, monkeypatch):
    cnn(max_size=0.15)
    cnn()
    warm = cnn.output.read_bytes()
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(5), raising=False)
    cnn(cache="another")
    assert cnn.output.read_bytes() == warm


def test_every_blas_library_keeps_to_one_thread(cnn):
    """In a new process, where one might load only after the limit is set."""
    program = """
from pathlib import Path
from threadpoolctl import threadpool_info
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.flow import quantize_model

def progress(step, done):
    if step == "verify":
        assert {each["num_threads"] for each in threadpool_info()} <= {1}

files = map(Path, ["model.onnx", "samples.npz", "out.onnx"])
quantize_model(*files, QuantizeOptions(), cache=Path("cache"), progress=progress)
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", program], cwd=cnn.folder, env=environment, check=True)


def test_a_second_budget_does_not_run_the_float_model(cnn, monkeypatch):
    cnn()
    monkeypatch.delattr(Fragment, "__init__")
    assert cnn(max_size=0.2).size_ratio <= 0.2


def test_a_damaged_cache_is_computed_again(cnn):
    cnn()
    expected = cnn.output.read_bytes()
    entries = sorted((cnn.folder / "cache").rglob("*.entry"))
    assert len(entries) > 10
    for index, path in enumerate(entries):
        whole = path.read_bytes()
        path.write_bytes([whole[:-3], whole[:-1] + bytes([whole[-1] ^ 64]), b""][index % 3])
    cnn()
    assert cnn.output.read_bytes() == expected


@pytest.mark.parametrize(
    ("kernel", "fused", "least_db"),
    [
        ("static8", "MatMulIntegerToFloat", 8),
        ("dynamic8", "DynamicQuantizeMatMul", 8),
        ("smoothed8", "DynamicQuantizeMatMul", 28),
        ("blocks8", "MatMulNBits", 10),
        ("blocks4", "MatMulNBits", 3),
    ],
)
def test_each_product_kernel_fuses(mlp, kernel, fused, least_db):
    mlp(objective="fidelity", pin=[f"matmul*={kernel}"])
    assert mlp.fused()[fused] == 2
    assert mlp.sqnr() > least_db


@pytest.mark.parametrize(("format", "size"), [("f16", 0.5), ("w8", 0.25), ("w4-blocks", 0.133)])
def test_weights_alone_cost_nothing_at_inference(mlp, format, size):
    mlp(objective="fidelity", pin=[f"matmul*={format}"])
    assert mlp.size() == pytest.approx(size, abs=0.015)
    assert not mlp.fused().keys() & {"Cast", "DequantizeLinear", "BitShift"}


def test_a_float_layer_between_integer_ones_stays_float(cnn):
    first, second, *others = (
        n.name for n in onnx.load(cnn.model).graph.node if n.op_type == "Conv"
    )
    report = cnn(pin=[f"{second}=float", *(f"{name}=static8" for name in (first, *others))])
    assert cnn.fused()["QLinearConv"] == 3
    assert f"{second}=float" in next(each.reason for each in report.layers if each.name == second)


def test_tied_layers_take_one_kernel_and_format(cnn):
    layers = [each for each in cnn(max_size=0.18, tie=["conv*"]).layers if each.op == "Conv"]
    assert len({(each.kernel, each.weights) for each in layers}) == 1


def test_a_memory_budget_is_met_with_integer_activations(cnn):
    as_float = cnn(objective="fidelity").activation_bytes
    report = cnn(objective="fidelity", max_activation_memory=f"{as_float // 2}B")
    assert report.activation_bytes <= as_float / 2
    assert cnn.fused()["QLinearConv"] >= 3


def test_without_samples_only_weights_change_and_the_report_says_so(cnn):
    cnn.samples = None
    report = cnn()
    assert report.sqnr_db is None
    assert "fidelity was not measured" in report.notes[0]
    assert cnn.size() < 0.3
    assert cnn.sqnr() > 30
    assert "QuantizeLinear" not in cnn.fused()
    with pytest.raises(InputError, match="min_sqnr needs the model to be run on samples"):
        cnn(min_sqnr=20)


@pytest.mark.parametrize("count", [2, 5])
def test_few_samples_do_not_flatter_the_figure(tmp_path, count):
    def mostly_constant(b):
        x = b.MatMul(b.input("n", 200, name="x"), b.matrix(200, 200))
        b.output(b.Add(x, b.normal(200, scale=30)))

    job = Job(tmp_path, mostly_constant)
    np.savez(job.samples, x=job.unseen["x"][:count] * -1)
    assert job().sqnr_db < job.sqnr() + 2
    assert job.sqnr() >= 20


def test_repeated_samples_count_once(cnn):
    np.savez(cnn.samples, x=np.tile(-cnn.unseen["x"][:4], (16, 1, 1, 1)))
    report = cnn()
    assert report.calibration_samples + report.held_out_samples == 4
    assert "only 4 distinct samples" in report.notes[0]


def test_samples_that_all_but_repeat_do_not_vouch_for_each_other(tmp_path):
    def wide(b):
        x = b.Relu(b.MatMul(b.input("n", 256, name="x"), b.matrix(256, 256)))
        b.output(b.MatMul(x, b.matrix(256, 128)))

    job = Job(tmp_path, wide)
    random = np.random.default_rng(1)
    frames = random.normal(size=(8, 256)).repeat(16, 0) + random.normal(0, 0.1, (128, 256))
    np.savez(job.samples, x=frames.astype(np.float32))
    report = job()
    assert (report.calibration_samples, report.held_out_samples) == (6 * 16, 2)
    assert 19.5 < job.sqnr() == pytest.approx(report.sqnr_db, abs=1.5)


def test_a_memory_budget_holds_for_the_largest_sample(tmp_path):
    def any_size(b):
        x = b.Relu(b.Conv(b.input(1, 16, "height", "width", name="x"), b.filters(48, 16, 1, 1)))
        b.output(b.Conv(x, b.filters(16, 48, 1, 1)))

    job = Job(tmp_path, any_size)
    job.samples = tmp_path / "samples"
    job.samples.mkdir()
    for index, size in enumerate([4, 4, 20, 4]):
        x = np.random.default_rng(index).standard_normal((16, size, size), np.float32)
        np.savez(job.samples / f"{index}.npz", x=x)
    assert job(pin=["*=float"]).activation_bytes >= 4 * (16 + 48) * 20 * 20


def test_a_small_tensor_s_range_leaves_room_for_unseen_samples(tmp_path):
    def head(b):
        b.output(
            b.MatMul(
                b.Relu(b.MatMul(b.input("n", 64, name="x"), b.matrix(64, 64))), b.matrix(64, 8)
            )
        )

    job = Job(tmp_path, head)
    np.savez(job.samples, x=-job.unseen["x"][:32])
    job.unseen = {"x": np.random.default_rng(1).normal(size=(2000, 64)).astype(np.float32)}
    job(target="litert-int8", min_sqnr=24)
    assert job.sqnr() >= 27


def test_a_runtime_that_folds_no_constants_gets_float_weights_for_float_ops(cnn):
    target = cnn.folder / "target.yaml"
    target.write_text("{name: plain, extends: litert-int8, float_ops: allowed}")
    layers = [each for each in cnn(target=str(target), min_sqnr=35).layers if each.op == "Conv"]
    assert {each.weights for each in layers if each.kernel == "float"} == {"float"}


def test_a_target_for_ir_is_refused(cnn):
    with pytest.raises(InputError, match="no rule for any ONNX op"):
        cnn(target="fxpmath")


def test_a_label_a_sample_cannot_vouch_for_fewer_bits(tmp_path):
    def labels(b):
        scores = b.MatMul(b.input("n", 96), b.matrix(96, 50))
        b.output(b.ArgMax(scores, axis=1), dtype=np.int64)

    report = Job(tmp_path, labels)()
    assert report.sqnr_db is None
    assert [layer.weights for layer in report.layers] in (["w8"], ["w7"])


@pytest.mark.parametrize("poison", [np.nan, 1e25])
def test_activations_that_are_huge_or_not_numbers_are_left_in_float(tmp_path, poison):
    def poisoned(b):
        factors = np.where(np.arange(96), 1, poison).astype(np.float32)
        x = b.input("n", 96)
        b.output(b.MatMul(x, b.matrix(96, 96)), b.MatMul(b.Mul(x, factors), b.matrix(96, 96)))

    assert Job(tmp_path, poisoned)().sqnr_db >= 20


def test_a_pin_names_ops_as_the_user_s_model_has_them(tmp_path):
    def fused(b):
        x = b.Add(b.MatMul(b.input("n", 96), b.matrix(96, 96)), b.normal(96))
        b.output(b.MatMul(b.Relu(x), b.matrix(96, 96)))

    job = Job(tmp_path, fused)
    assert job(pin=["onnx.MatMul=float"]).sqnr_db > 100
    assert job(pin=["add*=float"]).layers[0].weights == "float"


def test_a_kernel_that_the_runtime_refuses_leaves_the_weights_quantized(cnn, monkeypatch):
    load = runtime.Session.__init__

    def refusing(self, path, *purpose):
        if b"QuantizeLinear" in path.read_bytes():
            raise RunError("it is refused")
        load(self, path, *purpose)

    monkeypatch.setattr(runtime.Session, "__init__", refusing)
    assert "it is refused" in cnn().notes[0]
    assert cnn.size() < 0.3
    assert cnn.sqnr() >= 20


@pytest.mark.skipif(not is_timed_here(load_target("onnxruntime")), reason="nothing is timed here")
def test_a_speed_budget_rests_on_timings_that_the_profile_keeps(cnn, monkeypatch):
    profile = cnn.folder / "profile.json"
    table = load_target("onnxruntime").latency
    profile.write_text(json.dumps({"target": "onnxruntime", "latency": table}))
    monkeypatch.setattr("quantsat.solver.verify.candidates.time_ratio", lambda *_: 0.8)
    with pytest.raises(ConflictError) as caught:
        cnn(min_speedup=1.5, profile=str(profile))
    assert caught.value.nearest["min_speedup"] == pytest.approx(1.25, abs=0.011)
    report = cnn(min_speedup=1.2, profile=str(profile))
    assert (report.speedup, report.speedup_measured) == (1.25, True)
    monkeypatch.setattr("quantsat.solver.verify.candidates.time_ratio", None)
    again = cnn(min_speedup=1.2, profile=str(profile))
    assert (again.speedup, again.layers) == (report.speedup, report.layers)


def test_the_curve_predicts_what_a_budget_gives(cnn):
    curve = tradeoff_curve(cnn.model, cnn.samples, QuantizeOptions(), cache=cnn.folder / "cache")
    sizes, noises = zip(*((each.size_ratio, each.sqnr_db) for each in curve.by_size), strict=True)
    assert list(sizes) == sorted(sizes)
    assert list(noises) == sorted(noises)
    point = curve.by_size[4]
    cnn(max_size=round(point.size_ratio + 0.002, 4))
    assert cnn.sqnr() == pytest.approx(point.sqnr_db, abs=2)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind presents a CPU without VNNI")
@pytest.mark.parametrize("kernel", ["static8", "dynamic8", "smoothed8", "blocks8", "blocks4"])
def test_the_default_target_gives_the_same_results_without_vnni(tmp_path, kernel):
    job = Job(tmp_path, convolutions if kernel == "static8" else products)
    job(objective="fidelity", pin=[f"onnx.{'Conv' if kernel == 'static8' else 'MatMul'}={kernel}"])
    np.save(tmp_path / "x.npy", x := job.unseen["x"][:2])
    program = (
        "import numpy, onnxruntime; model = onnxruntime.InferenceSession('out.onnx');"
        "numpy.save('y.npy', model.run(None, {'x': numpy.load('x.npy')})[0])"
    )
    subprocess.run(
        ["valgrind", "-q", "--tool=none", sys.executable, "-c", program], cwd=tmp_path, check=True
    )
    exact, here = (session(model).run(None, {"x": x})[0] for model in (job.model, job.output))
    assert np.linalg.norm(np.load(tmp_path / "y.npy") - exact) < 1.1 * np.linalg.norm(here - exact)


def test_without_samples_a_pin_lowers_only_its_own_weights(cnn):
    cnn.samples = None
    first = onnx.load(cnn.model).graph.node[0].name
    layers = [each for each in cnn(pin=[f"{first}=w6"]).layers if each.op == "Conv"]
    assert layers[0].weights == "w6"
    assert {each.weights for each in layers[1:]} <= {"w7", "w8"}
    assert cnn.sqnr() > 25


@pytest.mark.parametrize("has_samples", [True, False])
def test_a_budget_alone_keeps_a_floor_of_fidelity(cnn, has_samples):
    cnn.samples = cnn.samples if has_samples else None
    with pytest.raises(ConflictError, match=r"min_sqnr 10 \(the default\)") as caught:
        cnn(max_size=0.118)
    assert sorted(caught.value.conflict) == ["max_size", "min_sqnr"]
    assert ("with a margin" if has_samples else "only estimated") in caught.value.message
    cnn(max_size=caught.value.nearest["max_size"])
    assert cnn.sqnr() > 9.5
    if has_samples:
        assert cnn(max_size=0.118, min_sqnr=0).sqnr_db < 11


def test_a_pin_says_why_it_leaves_ops_out(tmp_path):
    def uneven(b):
        b.output(b.MatMul(b.MatMul(b.input("n", 128), b.matrix(128, 100)), b.matrix(100, 64)))

    (note,) = Job(tmp_path, uneven)(pin=["matmul*=blocks8"]).notes[:1]
    assert "do not divide evenly into w8-blocks" in note


def test_an_input_of_settings_is_no_batch(tmp_path):
    def voiced(b):
        y = b.MatMul(b.input("n", 96, name="x"), b.matrix(96, 96))
        b.output(b.Mul(y, b.ReduceSum(b.input(3, name="scales"))))

    report = Job(tmp_path, voiced)()
    assert (report.calibration_samples, report.held_out_samples) == (48, 16)


def test_sixteen_bits_are_not_clipped_as_eight_are(tmp_path):
    def spiky(b):
        b.output(
            b.Conv(b.Pow(b.input("n", 96, 50, name="x"), 3.0), np.eye(96, dtype="f")[..., None])
        )

    job, target = Job(tmp_path, spiky), tmp_path / "target.yaml"
    target.write_text("""
        name: both
        formats: {a8: {bits: 8}, a16: {bits: 16}, w: {bits: 8, limit: 127, weights: true}}
        rules:
          - ops: [onnx.Conv]
            kernels:
              - {name: narrow, operands: [a8, w], results: [a8]}
              - {name: wide, operands: [a16, w], results: [a16]}
    """)
    job(target=str(target), pin=["conv*=wide"])
    assert job.sqnr() > 55


@pytest.mark.parametrize("format", ["bits: 16, signed: false", "bits: 8, signed: true"])
def test_a_dynamic_kernel_that_onnx_cannot_write_is_refused(mlp, format):
    (target := mlp.folder / "target.yaml").write_text(
        f"{{name: other, extends: onnxruntime, formats: {{u8-dynamic: {{{format}, "
        "scale_from: runtime}}}"
    )
    with pytest.raises(InputError, match="scales taken at run time give 8 bits"):
        mlp(target=str(target), pin=["matmul*=dynamic8"])
