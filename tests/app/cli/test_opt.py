import codecs
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from quantsat.app.passes import PASSES, find_pass
from tests.app.inputs import additions, body_of
from tests.app.servers import ROOT

MATMUL = ROOT / "examples/matmul.mlir"
INFER = ("--pass", "infer-quantized-types")


@pytest.fixture
def program(tmp_path):
    (tmp_path / "in.json").write_text(json.dumps(additions(2), indent=1))
    return tmp_path / "in.json"


def test_a_pass_runs_and_reports(cli, program):
    run = cli("opt", program, "--pass", "hal-canonicalize", "--report", "report.json")
    assert body_of(json.loads(run.out)) == [{"name": "func.return", "operands": ["v0"]}]
    assert json.loads(Path("report.json").read_text())["changed"] is True


def test_several_passes_report_a_list(cli, program):
    cli("opt", program, *["--pass", "hal-canonicalize"] * 2, "--report", "report.json")
    assert [each["changed"] for each in json.loads(Path("report.json").read_text())] == [
        True,
        False,
    ]


def test_a_model_survives_a_trip_through_every_format(cli, reference):
    for source, target in (reference.model, "a.json"), ("a.json", "b.mlir"), ("b.mlir", "c.onnx"):
        assert cli("opt", source, "-o", target).status == 0
    inputs = dict(np.load(reference.samples))
    before, after = (
        onnxruntime.InferenceSession(model).run(None, inputs)
        for model in (reference.model, "c.onnx")
    )
    np.testing.assert_array_equal(before, after)


@pytest.mark.parametrize("format", ["json", "mlir"])
def test_standard_input_may_hold_either_text_format(cli, monkeypatch, format):
    text = cli("opt", MATMUL, "--to", format).out
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert cli("opt", "-").out == text


@pytest.mark.parametrize("name", PASSES)
def test_every_option_of_a_pass_is_a_flag(cli, name):
    help = cli("opt", "--pass", name, "--help").out
    assert all(f"--{each.replace('_', '-')}" in help for each in vars(find_pass(name).options()))


def test_flags_reach_the_pass(cli):
    assert "quant.stats" in cli("opt", "--no-remove-statistics", *INFER, MATMUL).out
    assert "<i16:f32" in cli("opt", "--min-sqnr", "60", MATMUL, *INFER).out


def test_a_map_of_options_comes_inline_or_from_a_file(cli):
    stats = '"quant.stats"(%x) {layerStats = dense<[-6.123, 3.45]> : tensor<2xf32>}'
    Path("keyed.mlir").write_text(
        MATMUL.read_text().replace(stats, '"quant.stats_ref"(%x) {statsKey = "x"}')
    )
    Path("ranges.json").write_text(ranges := '{"x": [-32, 31.75]}')
    for value in ranges, "ranges.json":
        run = cli("opt", "keyed.mlir", *INFER, "--statistics", value)
        assert "<i8:f32, 0.25>" in run.out


@pytest.mark.parametrize("format", ["json", "mlir"])
def test_a_file_saved_on_windows_reads_the_same(cli, program, format):
    source = program if format == "json" else MATMUL
    saved = Path(f"my file.{format.upper()}")
    saved.write_bytes(codecs.BOM_UTF8 + source.read_bytes().replace(b"\n", b"\r\n"))
    assert cli("opt", saved) == cli("opt", source)
    saved.write_text(source.read_text(), encoding="utf-16")
    assert "save the text as UTF-8" in cli("opt", saved).err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["none.json"], "none.json: no such file"),
        (["in.json", "-o", "out.txt"], "ends in .json or .mlir or .onnx"),
        (["in.json", "-o", "none/out.json"], "'none' does not exist"),
        (["in.json", "--report", "in.json"], "would overwrite"),
        (["in.json", "--pass", "hal"], "the passes are infer-quantized-types"),
        (["in.json", "--device-id", "cpu"], "unrecognized arguments"),
        (["in.json", *INFER, "--max-size", "tiny"], "--max-size: expected a size"),
        (["in.json", "-o", "out.onnx"], "ONNX"),
    ],
    ids=str,
)
def test_bad_usage_is_named_and_writes_nothing(cli, program, arguments, words):
    run = cli("opt", *arguments)
    assert (run.status, run.out) == (2, "")
    assert words in run.err
    assert list(program.parent.iterdir()) == [program]


def test_a_syntax_error_names_its_file_and_line_and_spares_the_old_output(cli):
    Path("bad.mlir").write_text('\n"a.b"() : () -> ,')
    Path("out.json").write_text("old")
    assert cli("opt", "bad.mlir", "-o", "out.json").err.startswith("quantsat: bad.mlir: line 2")
    assert Path("out.json").read_text() == "old"


def test_names_cannot_drive_the_terminal(cli):
    Path("in.json").write_text(json.dumps({"ops": [{"name": "a.b", "operands": ["\x1b[2J"]}]}))
    assert "\\x1b[2J" in cli("opt", "in.json").err


def test_opt_imports_no_heavy_library():
    script = "import sys, quantsat.app.cli as cli; cli.main(); print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", script, "opt", MATMUL, "--pass", "hal-canonicalize"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    heavy = {"numpy", "onnx", "ortools", "fastapi", "httpx", "rich", "yaml", "pydantic"}
    assert "quantsat.ir.passes.hal" in loaded
    assert not heavy.intersection(loaded)
