"""What a command does to the files at and around its outputs."""

import json
import os
import re
import shlex
import shutil
import signal
import stat
import subprocess
from functools import partial
from pathlib import Path

import pytest

import quantsat
from tests.app.inputs import LONGER, TABLE, write_model
from tests.app.servers import QUANTSAT, ROOT, fill, wait_for


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def inputs(cli):
    write_model(Path(), save_as_external_data=True, location="weights.json")
    write_model(Path("other"), save_as_external_data=True, location="small.onnx.data")
    shutil.copy(ROOT / "examples/matmul.mlir", ".")
    shutil.copy(ROOT / "tests/stored/v1/profile.json", ".")
    Path("folder").mkdir()
    for name in "samples.json", "folder/sample.json":
        shutil.copy("samples.npz", name)
    for name in "target.json", "target.onnx":
        Path(name).write_text('{"name": "own", "extends": "onnxruntime"}')
    Path("table.json").write_text(json.dumps(TABLE))
    Path("ranges.json").write_text("{}")
    Path("link.json").symlink_to("target.json")
    Path("to output.json").symlink_to("out.onnx")


@pytest.mark.parametrize(
    "command",
    [
        "quantize model.onnx -o out.onnx --profile profile.json --report profile.json",
        "quantize model.onnx -o out.onnx --target target.json --report folder/../target.json",
        "quantize model.onnx -o out.onnx --target target.json --report link.json",
        "quantize model.onnx -o target.onnx --target target.onnx",
        "quantize model.onnx -o out.onnx --samples samples.json --report samples.json",
        "quantize model.onnx -o out.onnx --samples folder --report folder/sample.json",
        "quantize model.onnx -o out.onnx --report weights.json",
        "quantize model.onnx -o out.onnx --report 'to output.json'",
        "quantize other/model.onnx -o other/small.onnx",
        "quantize matmul.mlir -o target.json --target target.json",
        "quantize matmul.mlir -o out.json --report out.json",
        "tradeoff model.onnx --profile profile.json --report profile.json",
        "tradeoff model.onnx --samples samples.json --report samples.json",
        "opt matmul.mlir -o matmul.mlir",
        "opt model.onnx -o weights.json",
        "opt matmul.mlir --pass infer-quantized-types --target target.json -o target.json",
        "opt matmul.mlir --pass infer-quantized-types --statistics ranges.json -o ranges.json",
        "assign table.json -o table.json",
        "check model.onnx --report weights.json",
        "check model.onnx --target target.json --report target.json",
        "profile --target target.json -o target.json",
    ],
)
def test_no_output_replaces_an_input_or_another_output(cli, inputs, command):
    before = contents()
    run = cli(*shlex.split(command))
    assert (run.status, "would overwrite" in run.err) == (2, True)
    assert contents() == before


def test_python_does_not_replace_an_input_either(inputs):
    with pytest.raises(quantsat.InputError, match="would overwrite"):
        quantsat.quantize("model.onnx", "target.onnx", target="target.onnx")


@pytest.fixture(params=["in-process", "on a server"])
def quantize(request, cli, reference):
    where = ["--server", request.getfixturevalue("server").url] * (request.param != "in-process")
    return partial(cli, "quantize", reference.model, "--samples", reference.samples, *where)


def test_an_output_keeps_its_link_and_its_mode_and_loses_an_old_data_file(quantize, reference):
    Path("store").mkdir()
    for name in "store/real.onnx", "out.onnx.data", "report.json":
        Path(name).touch(0o640)
    Path("out.onnx").symlink_to("store/real.onnx")
    assert quantize("-o", "out.onnx", "--report", "report.json").status == 0
    assert Path("out.onnx").is_symlink()
    assert Path("store/real.onnx").read_bytes() == reference.quantized
    modes = {str(path): stat.S_IMODE(path.stat().st_mode) for path in contents()}
    assert modes == dict.fromkeys(["out.onnx", "report.json", "store/real.onnx"], 0o640)


@pytest.mark.parametrize(("end", "words"), [("out.json", "circle"), ("none/a", "does not exist")])
def test_an_output_that_links_to_no_place_is_refused(cli, end, words):
    Path("out.json").symlink_to(end)
    run = cli("opt", ROOT / "examples/matmul.mlir", "-o", "out.json")
    assert (run.status, words in run.err) == (2, True)


def test_a_report_that_cannot_be_written_leaves_the_old_output(quantize):
    Path("out.onnx").write_text("old")
    Path("report.json").symlink_to("/dev/full")
    run = quantize("-o", "out.onnx", "--report", "report.json")
    assert (run.status, run.err) == (1, "quantsat: report.json: the disk is full\n")
    assert sorted(map(str, Path().iterdir())) == ["out.onnx", "report.json"]
    assert Path("out.onnx").read_text() == "old"


def test_a_summary_that_cannot_be_printed_leaves_no_output(cli):
    command = [*QUANTSAT, "quantize", ROOT / "examples/matmul.mlir", "-o", "out.mlir"]
    with Path("/dev/full").open("w") as full:
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr) == (1, "quantsat: <stdout>: the disk is full\n")
    assert list(Path().iterdir()) == []


def test_an_output_may_have_any_name_that_the_file_system_takes(cli, server):
    model, samples = write_model(Path(), 9, save_as_external_data=True, location="weights")
    for letter, where in ("a", []), ("b", ["--server", server.url]):
        name = f"{letter * 249}\\.onnx"
        assert cli("quantize", model, "--samples", samples, "-o", name, *where).status == 0
    assert len({file.read_bytes() for file in Path().glob("[ab]*.onnx")}) == 1


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGTERM], ids=lambda stop: stop.name)
def test_a_run_that_is_stopped_leaves_nothing(cli, strict, reference, monkeypatch, stop):
    monkeypatch.setenv("QUANTSAT_TOKEN", "second-secret")  # That server runs no jobs.
    command = [*QUANTSAT, "quantize", reference.model, "-o", "out.onnx", "--server", strict.url]
    heed = partial(signal.signal, stop, signal.SIG_DFL)
    with subprocess.Popen(command, preexec_fn=heed) as process:
        wait_for(lambda: list(Path().iterdir()))
        process.send_signal(stop)
    assert (process.returncode, list(Path().iterdir())) == (128 + stop, [])


@pytest.mark.slow
@pytest.mark.parametrize("place", ["output", "QUANTSAT_HOME", "TMPDIR"])
def test_the_disk_that_is_full_is_named(cli, small_disk, place):
    model, samples = write_model(Path("inputs"), widths=LONGER, samples=128)
    fill(small_disk, leaving=100_000)
    output = small_disk / "out.onnx" if place == "output" else Path("out.onnx")
    command = [*QUANTSAT, "quantize", model, "--samples", samples, "-o", output]
    run = subprocess.run(
        command, env=os.environ | {place: str(small_disk)}, capture_output=True, text=True
    )
    assert run.returncode == 1
    assert re.fullmatch(rf"quantsat: {small_disk}\S*: the disk is full\n", run.stderr)
    assert ".quantsat-" not in run.stderr
    assert not output.exists()


@pytest.mark.parametrize(
    "arguments",
    [
        ["--server", "htp://user:secret@localhost"],
        ["--server", "user:secret@localhost"],
        ["--server", "http://user:secret"],
        ["--server", "http://localhost:1/secret@localhost"],
        ["--sever", "http://user:secret@localhost"],
        ["-o", "http://user:secret@localhost/out.json"],
    ],
    ids=" ".join,
)
def test_a_mistyped_url_does_not_print_its_password(cli, arguments):
    run = cli("assign", ROOT / "examples/table.json", *arguments)
    assert (run.status, "secret" in run.err) == (2, False)
