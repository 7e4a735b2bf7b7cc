import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from quantsat.app.cli import COMMANDS
from quantsat.solver.options import QuantizeOptions
from tests.app.inputs import TABLE
from tests.app.results import settled_report
from tests.app.servers import ROOT


@pytest.fixture
def quantize(cli, reference):
    return lambda *flags: cli(
        "quantize", reference.model, "--samples", reference.samples, "-o", "out.onnx", *flags
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    assert command in cli("--help").out
    assert cli(command, "--help").out.startswith(f"usage: quantsat {command}")


def test_no_command_is_bad_usage(cli):
    assert cli().status == cli("quantise").status == 2


def test_quantize_writes_the_model_its_report_and_a_summary(quantize, reference):
    run = quantize("--report", "report.json")
    assert Path("out.onnx").read_bytes() == reference.quantized
    assert settled_report(Path("report.json")) == settled_report(reference.report.model_dump())
    assert f"{reference.report.size_ratio:.3f}" in run.out
    assert f"{reference.report.sqnr_db:.1f} dB" in run.out


def test_an_html_report_has_the_curve(quantize):
    assert quantize("--report", "report.HTML").status == 0
    assert "<svg" in Path("report.HTML").read_text()


def test_unmeetable_demands_exit_with_3_and_write_nothing(quantize):
    run = quantize("--max-size", "0.1 kb", "--report", "report.json")
    assert run.status == 3
    assert "size" in run.err
    assert list(Path().iterdir()) == []


def test_wrong_samples_exit_with_2(cli, reference):
    np.savez("wrong.npz", y=np.zeros((4, 64), np.float32))
    run = cli("quantize", reference.model, "--samples", "wrong.npz", "-o", "out.onnx")
    assert (run.status, "'x'" in run.err) == (2, True)


def test_the_float_model_is_never_overwritten(cli, reference):
    shutil.copy(reference.model, "model.onnx")
    assert cli("quantize", "model.onnx", "-o", "./model.onnx").status == 2
    assert Path("model.onnx").read_bytes() == reference.model.read_bytes()


def test_quantize_infers_the_types_of_a_program(cli, reference):
    program = ROOT / "examples/matmul.mlir"
    assert cli("quantize", program, "-o", "out.mlir").status == 0
    assert (
        Path("out.mlir").read_text() == cli("opt", program, "--pass", "infer-quantized-types").out
    )
    assert (
        "leave out the samples"
        in cli("quantize", program, "--samples", reference.samples, "-o", "x.mlir").err
    )


def test_tradeoff_prints_each_point(cli, reference):
    run = cli("tradeoff", reference.model, "--samples", reference.samples, "--report", "curve.json")
    points = json.loads(Path("curve.json").read_text())["by_size"]
    assert points
    assert all(f"{point['size_ratio']:.3f}" in run.out for point in points)


def test_assign_solves_a_table_or_names_the_conflict(cli):
    Path("table.json").write_text(json.dumps(TABLE))
    assert json.loads(cli("assign", "table.json").out)["picks"] == {"conv1": "w8", "conv2": "w4"}
    Path("table.json").write_text(json.dumps(TABLE | {"budgets": {"bytes": 1}}))
    run = cli("assign", "table.json")
    assert (run.status, "budgets.bytes" in run.err, "100" in run.err) == (3, True, True)


def test_check_exits_with_3_for_a_model_that_breaks_the_rules(cli, reference):
    Path("out.onnx").write_bytes(reference.quantized)
    assert cli("check", "out.onnx").status == 0
    run = cli("check", reference.model, "--target", "litert-int8")
    assert (run.status, "fc0" in run.out) == (3, True)


def test_a_printed_target_is_a_target_file(cli):
    for name in (line.split()[0] for line in cli("targets").out.splitlines()):
        Path("own.yaml").write_text(printed := cli("targets", name).out)
        assert cli("targets", "own.yaml").out == printed
    assert "rules" in json.loads(cli("targets", "--schema").out)["properties"]


@pytest.mark.slow
def test_a_saved_profile_can_be_pinned(cli, quantize):
    assert cli("profile", "-o", "machine.json").status == 0
    assert quantize("--profile", "machine.json").status == 0


def test_a_wrong_setting_is_named_and_not_shown(cli, monkeypatch):
    monkeypatch.setenv("QUANTSAT_DATABASE_URL", "mysql://user:secret@localhost")
    run = cli("worker")
    assert run.status == 2
    assert "QUANTSAT_DATABASE_URL" in run.err
    assert "secret" not in run.err


def test_an_empty_program_is_not_quantized(cli):
    Path("empty.mlir").touch()
    run = cli("quantize", "empty.mlir", "-o", "out.mlir")
    assert (run.status, "empty.mlir: holds no ops" in run.err) == (2, True)
    assert not Path("out.mlir").exists()


def test_budgets_may_be_typed_with_their_units():
    typed = QuantizeOptions(min_speedup="2x", min_sqnr="30 dB")
    assert typed == QuantizeOptions(min_speedup=2, min_sqnr=30)
