"""StableHLO with samples, judged by compiling and running the result."""

import sys

import pytest

import quantsat
from quantsat.app.cli import main
from quantsat.solver.backends.iree import tools
from tests.solver.iree import programs

slow = pytest.mark.slow


def quantized(program, folder, **options):
    model, samples = program.save(folder)
    report = quantsat.quantize(model, folder / "small.mlir", samples=samples, **options)
    return report, (folder / "small.mlir").read_text()


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("contracted_last", "smoothed8"),
        ("strided", "static8"),
        ("loop", "dynamic8"),
        ("half", "static8"),
        *(
            pytest.param(name, kernel, marks=slow)
            for name in ("dense", "contracted_last", "heads", "weights_first", "strided", "patches")
            for kernel in ("static8", "dynamic8", "smoothed8")
        ),
    ],
)
def test_integer_kernels_keep_every_channel(name, kernel, tmp_path):
    program = getattr(programs, name)()
    op = "convolution" if "convolution" in program.text else "dot_general"
    report, text = quantized(program, tmp_path, pin=[f"stablehlo.{op}={kernel}"])
    assert [layer.kernel for layer in report.layers if layer.weights] == [kernel]
    assert "xi8>) -> tensor" in text
    assert "xi32>" in text
    assert "quant." not in text
    assert program.worst_channel_sqnr(text) > 20
    assert report.needs.startswith("iree>=")


@pytest.mark.parametrize("name", ["table", pytest.param("grouped", marks=slow)])
def test_weights_alone_are_stored_as_integers(name, tmp_path):
    program = getattr(programs, name)()
    _, text = quantized(program, tmp_path, objective="size")
    assert "xi8>" in text
    assert program.worst_channel_sqnr(text) > 30


def test_a_demand_in_the_task_s_terms_is_met_and_can_be_compared(tmp_path):
    report, _ = quantized(program := programs.table(), tmp_path, objective="size", min_cosine=0.999)
    model, samples = program.save(tmp_path)
    compared = quantsat.compare(model, tmp_path / "small.mlir", samples=samples)
    assert 0.999 <= report.intervals["cosine"].low <= compared.metrics["cosine"] < 1
    assert compared.bytes == report.bytes


def test_statistics_from_samples_serve_the_pass(tmp_path):
    program = programs.dense()
    model, samples = map(str, program.save(tmp_path))
    stats, small = (str(tmp_path / name) for name in ("stats.json", "small.mlir"))
    assert main(["calibrate", model, "--samples", samples, "-o", stats]) == 0
    pin = "--pin=stablehlo.dot_general=static8"
    assert main(["quantize", stats, "--target", "iree", pin, "-o", small]) == 0
    assert program.worst_channel_sqnr((tmp_path / "small.mlir").read_text()) > 30


def test_one_of_several_functions_must_be_named(tmp_path):
    program = programs.dense()
    program.others = "func.func @other(%y: tensor<f32>) -> tensor<f32> { return %y : tensor<f32> }"
    with pytest.raises(quantsat.InputError, match="set function to one of main, other"):
        quantized(program, tmp_path)
    _, text = quantized(program, tmp_path, function="main", objective="size")
    assert '"other"' in text
    assert "xi8>" in text


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ('"acme.fold"({})', "IREE cannot compile the program"),
        ('"flow.tensor.clone"({})', "no part of StableHLO"),
    ],
)
def test_a_program_that_iree_cannot_take_is_refused(op, message, tmp_path):
    program = programs.dense()
    program.op(op, "%x", shape=program.shape)
    with pytest.raises(quantsat.InputError, match=message):
        quantized(program, tmp_path)
    assert not (tmp_path / "small.mlir").exists()


def test_flags_cannot_name_files(tmp_path):
    target = tmp_path / "target.yaml"
    target.write_text(
        "version: 1\nname: mine\nextends: iree\nflags: [--iree-llvmcpu-embedded-linker-path=x]"
    )
    with pytest.raises(quantsat.InputError, match="name no file"):
        quantized(programs.dense(), tmp_path, target=str(target))


def test_the_output_keeps_the_dialect(tmp_path):
    model, samples = programs.dense().save(tmp_path)
    with pytest.raises(quantsat.InputError, match=r"ends in \.mlir or \.json"):
        quantsat.quantize(model, tmp_path / "small.onnx", samples=samples)


def test_without_iree_the_error_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "iree.runtime", None)
    tools.release.cache_clear()
    with pytest.raises(quantsat.InputError, match=r"quantsat\[iree\]"):
        quantized(programs.dense(), tmp_path)
