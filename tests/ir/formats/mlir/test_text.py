import sys
from pathlib import Path

import pytest

from quantsat.ir.core import Block, Module, Operation, Region, Value
from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.formats import json, mlir
from quantsat.ir.formats.mlir import aliases
from quantsat.ir.tensors import constant_value
from quantsat.ir.types import I32
from quantsat.ir.verify import verify
from tests.iree import iree_opt

FEATURES = Path(__file__).with_name("features.mlir").read_text()
CUSTOM = """func.func @twice(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32 loc("model.py":4:2)
  %z = "quant.coupled_ref"(%y) {coupledKey = "retired"} : (i32) -> i32
  return %z : i32
}"""


def find(module, name):
    return next(op for op in module.walk() if op.name == name)


def test_mlir_sees_the_same_program_after_a_trip_through_json():
    module = mlir.read(FEATURES)
    verify(module)
    written = mlir.write(json.read(json.write(module)))
    flags = "--mlir-print-debuginfo", "--mlir-print-op-generic"
    assert iree_opt(written, *flags) == iree_opt(FEATURES, *flags)
    assert mlir.write(mlir.read(written)) == written


def test_what_the_ir_holds():
    module = mlir.read(FEATURES)
    split = find(module, "test.split")
    assert [result.id for result in split.results] == ["two#0", "two#1"]
    assert split.location == "model.py:7:8"
    assert split.attributes['odd "key"'] == "unit"
    assert split.attributes["url"] == '"a://b #map"'
    assert find(module, "arith.addi").operands[0] is split.results[0]
    assert find(module, "test.first").result.id != find(module, "arith.constant").result.id
    weights = [op for op in module.walk() if op.name == "arith.constant"][-1]
    assert constant_value(weights, module).tolist() == [1.0, 2.0]


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_byte_order_mark_and_other_line_ends_change_nothing(line_end):
    saved = "\ufeff" + FEATURES.replace("\n", line_end)
    assert json.write(mlir.read(saved)) == json.write(mlir.read(FEATURES))


def test_line_breaks_mean_nothing():
    text = '%0 = "a.b"() {x = 1} : () -> i32 %1 = "a.b"(%0) {x = 1} : (i32) -> i32 loc("here")'
    assert json.write(mlir.read(text.replace(" ", "\n"))) == json.write(mlir.read(text))


def test_ops_that_end_alike_share_nothing():
    first, second = mlir.read('"a.b"() {x = 1} : () -> ()\n' * 2).body
    first.set_attribute("x", "2")
    assert second.attributes == {"x": "1"}


@pytest.mark.parametrize(
    ("line", "column", "message"),
    [
        ('"a.b"(%0 %0) : (i32, i32) -> ()', 10, "expected ',' or ')'"),
        ('"a.b"(0) : (i32) -> ()', 7, "expected an operand"),
        ('%1 "a.b"() : () -> i32', 4, "expected '='"),
        ('"a.b"() () -> ()', 10, "expected '{'"),
        ('"a.b"() : i32', 11, "expected the op's type"),
        ('"a.b"() : () -> tensor<4xf31>', 11, "'f31' is not a type"),
        ('"a.b"() {x = } : () -> ()', 14, "expected a type or an attribute"),
        ('"a.b"() {x = 1 2} : () -> ()', 16, "expected ',' or '}'"),
        ('"a.b"() {x = [1} : () -> ()', 16, "expected ']', found '}'"),
        ('"a.b"() {x = ["y]} : () -> ()', 15, "never closed"),
        ('"a.b"() {x, x} : () -> ()', 13, "given twice"),
        ('"a.b"() {x = [#gone]} : () -> ()', 15, "alias '#gone' is not defined"),
        ('"a.b"() : () -> () loc(#gone)', 24, "alias '#gone' is not defined"),
        ('"a.b"(%1) : (i32) -> ()', 1, "'%1' is not defined"),
        ('"a.b"(%0) : (f32) -> ()', 1, "has type i32, but is used as f32"),
        ('"a.b"(%0) : () -> ()', 1, "1 operands"),
        ('%0 = "a.b"() : () -> i32', 1, "defined twice"),
        ('%1:999999999 = "a.b"() : () -> i32', 1, "do not match"),
        ('"a.b"() ({ "a.c"()[^x] : () -> () }) : () -> ()', 20, "no block '^x'"),
        ('"a.b"() ({ ^x: ^x: }) : () -> ()', 16, "defined twice"),
        ('"a.b"() ({', 11, "found the end of the text"),
        ('{-# dialect_resources: { builtin: { x: "0x03000000" } } #-}', 43, "power of two"),
        ("{-# external_resources: { tool: { } } #-}", 32, "only builtin resources"),
    ],
)
def test_a_syntax_error_names_its_line_and_column(line, column, message):
    with pytest.raises(InputError) as raised:
        mlir.read(f'// First line.\n%0 = "a.b"() : () -> i32\n{line}\n')
    assert message in raised.value.message
    assert raised.value.location == f"line 3, column {column}"


def test_invalid_ir_without_locations_is_found_by_its_line():
    with pytest.raises(InputError, match="line 3"):
        verify(
            mlir.read(
                '%0 = "a.b"() : () -> i32\n\n"hal.command_buffer.fill_buffer"(%0) : (i32) -> ()'
            )
        )


def test_deep_regions_are_refused():
    with pytest.raises(LimitError, match="nests deeper"):
        mlir.read('"a.b"() ({' * 5000)


@pytest.mark.parametrize(
    "text",
    [
        "#a0 = 1\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(99)),
        f"#a = {[1] * 400}\n" + '"a.b"() {x = #a} : () -> ()\n' * 1000,
        f'#a = loc("{"x" * 1200}")\n' + '"a.b"() : () -> () loc(#a)\n' * 1000,
    ],
    ids=["doubling", "attributes", "locations"],
)
def test_aliases_that_stand_for_too_much_are_refused(text, monkeypatch):
    monkeypatch.setattr(aliases, "MAX_EXPANSION", 1 << 20)
    with pytest.raises(LimitError, match="aliases expand"):
        mlir.read(text)


def test_a_long_call_stack_is_a_location_like_any_other():
    stack = "".join(f"#l{n + 1} = loc(callsite(#l0 at #l{n}))\n" for n in range(300))
    module = mlir.read(f'#l0 = loc("f":1:1)\n{stack}"a.b"() : () -> () loc(#l300)')
    assert ") -> () loc(callsite(" in mlir.write(module)


def test_names_that_mlir_cannot_spell_are_replaced():
    outer = [Value(I32, id) for id in ("conv/1:0", "conv_1_0", "1st", "x#1", "é", "same")]
    inner = Block([Value(I32, "same")], [Operation("func.return")], label="not a label")
    signature = {"sym_name": '"f"', "function_type": "(i32) -> ()"}
    ops = [
        Operation("a.b", (), outer, {"odd name": "1"}, location='loc(x) "quoted"'),
        Operation("a.c", outer),
        Operation("func.func", (), (), signature, regions=[Region([inner])]),
    ]
    text = mlir.write(Module(Block(ops=ops)))
    iree_opt(text)
    first, second, _ = mlir.read(text).body
    assert second.operands == first.results
    assert first.location == 'loc(x) "quoted"'
    assert outer[0].id == "conv/1:0"


@pytest.mark.parametrize("text", ['1} : () -> () "a.c"() {y = 2', "", "[1 // ]", "word"])
def test_an_attribute_that_is_not_mlir_is_not_written(text):
    with pytest.raises(InputError, match="attribute 'x'"):
        mlir.write(Module(Block(ops=[Operation("a.b", attributes={"x": text})])))


def test_custom_assembly():
    module = mlir.read(CUSTOM)
    verify(module)
    assert find(module, "arith.addi").location == "model.py:4:2"
    assert find(module, "func.return").place == "func.return (line 4)"
    assert "stdin" not in mlir.write(module)


def test_an_error_in_custom_assembly_names_its_line_and_column():
    with pytest.raises(InputError, match=r"line 2, column 23: .*undeclared"):
        mlir.read(CUSTOM.replace("%x, %x", "%x, %q"))


def test_custom_assembly_without_the_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "iree.compiler.tools.binaries", None)
    with pytest.raises(InputError, match=r"line 1, column 1: .*quantsat\[mlir\]"):
        mlir.read(CUSTOM)
