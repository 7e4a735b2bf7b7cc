import json

import pytest
import yaml

from quantsat.ir.errors import InputError, LimitError
from quantsat.solver.targets import builtin_targets, load_target

FILE = """\
name: own
formats:
  u8: {bits: 8, signed: false}
  w8: {bits: 8, weights: true}
rules:
  - ops: [onnx.Conv]
    kernels:
      - name: int
        operands: [u8, w8]
        results: [u8]
latency:
  onnx.Conv:
    int: {macs: 1e-2}
"""


def loaded(folder, content, name="own.yaml"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_target(folder / name)


@pytest.mark.parametrize("name", builtin_targets())
def test_a_built_in_target_survives_as_json(tmp_path, name):
    target = load_target(name)
    assert target.name == name
    text = target.model_dump_json(exclude={"extends"})
    assert loaded(tmp_path, text, "own.json").rule_for == target.rule_for


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (FILE.replace("\n", "\r\n").encode("utf-8-sig"), "my own.YML"),
        (FILE.encode("utf-16"), "own.yaml"),
        (json.dumps(yaml.safe_load(FILE), indent="\t"), "own.JSON"),
    ],
    ids=["windows", "utf-16", "json-with-tabs"],
)
def test_a_file_as_users_save_it(tmp_path, content, name):
    assert loaded(tmp_path, content, name) == loaded(tmp_path, FILE)


def test_extending_replaces_by_name_and_keeps_the_rest(tmp_path):
    target, base = loaded(tmp_path, f"{FILE}extends: onnxruntime"), load_target("onnxruntime")
    assert [kernel.name for kernel in target.rule_for["onnx.Conv"].kernels] == ["int"]
    assert target.rule_for["onnx.Gemm"] == base.rule_for["onnx.Gemm"]
    assert (target.formats["w8"].limit, target.formats["w7"].limit) == (None, 64)
    assert target.latency["onnx.Conv"].keys() == {"float", "static8", "dequantized", "int"}
    assert target.folds_constants


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("name: own", "name: own\nversion: 2", 2, "version: "),
        ("name: own", "name: own\nextends: tflite", 2, "extends: expected one of fxpmath"),
        ("name: own", "name: own\nname: again", 2, "'name' is given twice"),
        ("bits: 8, signed", "bits: 64, signed", 3, "formats.u8: .* 32"),
        ("signed: false", "signed: false, symmetric: true", 3, "a symmetric format is signed"),
        ("  u8:", "\tu8:", 3, "invalid YAML"),
        ("  w8:", "  float:", 4, "reserved"),
        ("[onnx.Conv]", "[Conv]", 6, "such as onnx.Conv"),
        ("kernels:", "kernel:", 7, "rules.0.kernel: there is no such key"),
        ("[u8, w8]", "[u8, w88]", 9, "no format 'w88'; try w8"),
        ("results: [u8]", "results: [w8]", 10, "a result needs"),
        ("kernels:", "coupled: true\n    kernels:", 10, "one format throughout"),
        ("    int: {", "    itn: {", 13, "no kernel of this name"),
        ("macs:", "flops:", 13, "latency.onnx.Conv.int.flops"),
        (FILE, "- a list", 1, "expected keys and values"),
    ],
)
def test_a_fault_is_located(tmp_path, old, new, line, message):
    with pytest.raises(InputError, match=message) as caught:
        loaded(tmp_path, FILE.replace(old, new))
    assert caught.value.location == f"own.yaml:{line}"


@pytest.mark.parametrize(
    ("content", "message"), [("", "is empty"), (b"name: \xff", "invalid YAML")]
)
def test_a_file_that_is_no_yaml(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, content)


@pytest.mark.parametrize(
    "content", ["#" * 2**21, "[" * 2000, "rules: &a [*a]"], ids=["large", "deep", "endless"]
)
def test_a_file_past_a_limit_is_refused(tmp_path, content):
    with pytest.raises(LimitError):
        loaded(tmp_path, content)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="neither a file nor one of fxpmath, iree, litert"):
        load_target("tflite")
