"""What a command does to the files at and around its outputs."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

import quantsat
from tests.app.inputs import TABLE, write_model
from tests.app.servers import ROOT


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
