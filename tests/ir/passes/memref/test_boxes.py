import random

import numpy as np
import pytest

from quantsat.ir.formats import json, mlir
from quantsat.ir.interpreter import Interpreter, run
from quantsat.ir.passes.memref import PASS
from tests.ir.shorthand import apply, build, check
from tests.iree import iree_opt

ALLOC = "memref.alloc {operandSegmentSizes = array<i32: 0, 0>}"
Q = "!quant.uniform<u8:f32, 0.5:3>"


@pytest.mark.parametrize("type", ["i1", "index", "f32", "complex<f32>", "vector<4xf32>"])
def test_a_scalar_is_loaded_and_stored(type):
    report = check(
        PASS,
        f"""
        func @f(%x: {type}) -> {type} {{my.note = 1}}
          %y = my.op %x : {type}
          func.return %y
        """,
        f"""
        func @f(%a: memref<{type}>) -> memref<{type}> {{my.note = 1}}
          %x = memref.load %a : {type}
          %y = my.op %x : {type}
          %b = {ALLOC} : memref<{type}>
          memref.store %y %b
          func.return %b
        """,
    )
    assert (report.signatures, report.unboxed, report.boxed, report.reused) == (1, 1, 1, 0)


@pytest.mark.parametrize("shape", ["", "2x3x", "?x3x", "*x"])
def test_a_tensor_is_bufferized(shape):
    tensor, memref = f"tensor<{shape}f32>", f"memref<{shape}f32>"
    check(
        PASS,
        f"""
        util @f(%x: {tensor}) -> {tensor}
          %y = my.op %x : {tensor}
          util.return %y
        """,
        f"""
        util @f(%a: {memref}) -> {memref}
          %x = bufferization.to_tensor %a {{restrict}} : {tensor}
          %y = my.op %x : {tensor}
          %b = bufferization.to_buffer %y {{read_only}} : {memref}
          util.return %b
        """,
    )


def test_a_quantized_value_travels_as_its_storage():
    check(
        PASS,
        f"""
        func @f(%x: tensor<4x{Q}>) -> {Q}
          %y = my.op %x : {Q}
          func.return %y
        """,
        f"""
        func @f(%a: memref<4xi8>) -> memref<i8>
          %s = bufferization.to_tensor %a {{restrict}} : tensor<4xi8>
          %x = quant.scast %s : tensor<4x{Q}>
          %y = my.op %x : {Q}
          %t = quant.scast %y : i8
          %b = {ALLOC} : memref<i8>
          memref.store %t %b
          func.return %b
        """,
    )


@pytest.mark.parametrize("type", ["!hal.buffer", "tensor<2x!my.type>", 'tensor<4xf32, "sparse">'])
def test_a_type_with_no_memref_form_passes_through_and_is_reported(type):
    report = check(PASS, f"func @f(%x: {type}) -> {type}\n  func.return %x")
    assert [type in each.reason for each in report.skipped] == [True]


def test_a_memref_is_unchanged():
    report = check(PASS, "func @f(%x: memref<4xf32>) -> memref<4xf32>\n  func.return %x")
    assert not report.skipped


def test_unboxed_values_pass_their_own_boxes_on_through_declarations_and_nested_modules():
    program = """
        builtin.module
          func @g(%x: {0}, %t: {1}) -> ({0}, {1})
          func @f(%x: {0}, %t: {1}) -> ({0}, {1})
            %y %u = func.call %x %t {{callee = @g}} : {0}, {1}
            func.return %y %u
    """
    before = program.format("f32", f"tensor<4x{Q}>")
    assert check(PASS, before, program.format("memref<f32>", "memref<4xi8>")).reused == 4


def test_branches_follow_in_any_order_and_conditions_stay():
    check(
        PASS,
        """
        func @f(%n: i32) -> i32
          cf.br ^first
          ^second
          cf.cond_br %c %n ^exit ^first
          ^first
          %c = my.test : i1
          cf.switch %n %n ^second ^exit {case_values = dense<1> : vector<1xi32>}
          ^exit(%r: i32)
          func.return %r
        """,
        """
        func @f(%a: memref<i32>) -> memref<i32>
          %n = memref.load %a : i32
          cf.br ^first
          ^second
          cf.cond_br %c %a ^exit ^first
          ^first
          %c = my.test : i1
          cf.switch %n %a ^second ^exit {case_values = dense<1> : vector<1xi32>}
          ^exit(%r: memref<i32>)
          func.return %r
        """,
    )


def test_nested_regions_keep_their_arguments_but_their_calls_follow():
    check(
        PASS,
        """
        func @g(%x: f32)
        func @f()
          my.loop
            ^entry(%x: f32)
            cf.br %x ^next
            ^next(%y: f32)
            func.call %y {callee = @g}
            func.call %y {callee = @g}
          func.return
        """,
        f"""
        func @g(%x: memref<f32>)
        func @f()
          my.loop
            ^entry(%x: f32)
            cf.br %x ^next
            ^next(%y: f32)
            %b = {ALLOC} : memref<f32>
            memref.store %y %b
            func.call %b {{callee = @g}}
            func.call %b {{callee = @g}}
          func.return
        """,
    )


def test_the_target_of_an_unknown_branch_keeps_its_types():
    report = check(PASS, "func @f()\n  %x = my.op : f32\n  my.br %x ^a\n  ^a(%y: f32)\n  my.end %y")
    assert "unknown 'my.br'" in report.skipped[0].reason


def test_function_values_convert_at_any_depth():
    program = """
        func @g(%h: ({0}) -> {0}) -> {0}
        func @f(%h: ({0}) -> {0}) -> {0}
          %p = func.constant {{value = @g}} : (({0}) -> {0}) -> {0}
          %y = func.call_indirect %p %h : {0}
          func.return %y
    """
    assert not check(PASS, program.format("f32"), program.format("memref<f32>")).skipped


def test_an_unknown_op_still_sees_the_old_type_of_a_function_value():
    report = check(
        PASS,
        """
        func @f(%h: (f32) -> (), %c: i1) -> ((f32) -> ())
          %g = my.wrap %h : (f32) -> ()
          %k = arith.select %c %g %h : (f32) -> ()
          func.return %k
        """,
        """
        func @f(%h: (memref<f32>) -> (), %box: memref<i1>) -> ((memref<f32>) -> ())
          %c = memref.load %box : i1
          %old = builtin.unrealized_conversion_cast %h : (f32) -> ()
          %g = my.wrap %old : (f32) -> ()
          %new = builtin.unrealized_conversion_cast %g : (memref<f32>) -> ()
          %k = arith.select %c %new %h : (memref<f32>) -> ()
          func.return %k
        """,
    )
    assert len(report.skipped) == 2


def test_a_function_that_an_unknown_op_names_keeps_its_signature():
    program = """
        my.export {{function = @outer::@kernel, note = "not @f"}}
        func @kernel(%x: f32) -> f32
          func.return %x
        func @f(%x: {0})
          {1}
          func.return
    """
    call = "%y = func.call {} {{callee = @kernel}} : f32"
    report = check(
        PASS,
        program.format("f32", call.format("%x")),
        program.format("memref<f32>", "%v = memref.load %x : f32\n          " + call.format("%v")),
    )
    assert "@kernel keeps its signature" in report.skipped[0].reason
    lines = [
        "%p = func.constant {value = @kernel} : (f32) -> f32",
        "%y = func.call_indirect %p %x : f32",
        "my.use %y",
    ]
    module = build(program.format("f32", "\n          ".join(lines)))
    apply(PASS, module)
    seen = []
    Interpreter(module, {"my.use": seen.append}).call("f", np.array(2.5, "f"))
    assert seen == [2.5]
    assert "@kernel_boxed(%arg0: memref<f32>) -> memref<f32>" in iree_opt(mlir.write(module))


def test_so_does_a_function_that_an_unknown_op_returns_from():
    report = check(PASS, "func @f(%x: tensor<f32>) -> tensor<f32>\n  stablehlo.return %x")
    assert "'stablehlo.return' returns from it" in report.skipped[0].reason


def test_ids_and_locations_survive():
    module = build("func @f(%x: f32) -> f32\n  %y = arith.negf %x : f32\n  func.return %y")
    for op in module.walk():
        op.location = f"at {op.name}"
    apply(PASS, module)
    entry = module.body.first.regions[0].blocks[0]
    assert entry.arguments[0].id == "x"
    assert (entry.first.next.result.id, entry.first.next.location) == ("y", "at arith.negf")
    assert all(op.location for op in entry)


def returned_load(between, source="%m", before=""):
    """Whether the pass returns the memref itself for a value that was loaded from it."""
    steps = f"{before}; %v = memref.load {source} : f32; {between}; func.return %v"
    lines = "".join(f"  {line}\n" for line in steps.split("; "))
    module = build(
        "func @g(%m: memref<f32>)\n"
        "func @f(%x: f32, %given: memref<f32>, %i: index) -> f32\n"
        "  %m = memref.alloc : memref<f32>\n  %stack = memref.alloca : memref<f32>\n"
        f"  %wide = memref.alloc : memref<1xf32>\n  memref.store %x %m\n{lines}"
    )
    apply(PASS, module)
    *_, returned = module.walk()
    return returned.operands[0].id == source.split()[0][1:]


@pytest.mark.parametrize("before", ["", "cf.br ^next; ^next", "%w = memref.load %m : f32"])
def test_a_private_memref_that_is_never_written_again_is_its_own_box(before):
    assert returned_load("my.effect", before=before)


@pytest.mark.parametrize(
    ("between", "source", "before"),
    [
        ("", "%wide %i", ""),
        ("", "%given", ""),
        ("", "%stack", ""),
        ("memref.store %x %m", "%m", ""),
        ("my.if;   memref.store %x %m", "%m", ""),
        ("memref.dealloc %m", "%m", ""),
        ("", "%m", "func.call %m {callee = @g}"),
        ("", "%m", "%t = bufferization.to_tensor %m {restrict, writable} : tensor<f32>"),
        ("", "%m", "%alias = memref.cast %m : memref<f32>"),
    ],
)
def test_a_memref_that_could_change_is_not(between, source, before):
    assert not returned_load(between, source, before)


def random_program(rng):
    """Functions with loops, switches, recursion, indirect calls and writes to shared memory."""
    type = "(i32, i32, tensor<2xi32>, memref<i32>) -> (i32, tensor<2xi32>)"
    ids, lines = (f"%v{n}" for n in range(10**6)), []

    def fill(numbers, tensors):
        numbers, tensors, cells, ops = list(numbers), list(tensors), ["%cell"], []
        for _ in range(rng.randint(1, 7)):
            new, other, a, b = next(ids), next(ids), rng.choice(numbers), rng.choice(numbers)
            cell, tensor = rng.choice(cells), rng.choice(tensors)
            match rng.choice(["add", "tensor", "load", "load", "store", "alloc", "call"]):
                case "add":
                    ops.append(f"{new} = arith.{rng.choice(['addi', 'muli'])} {a} {b} : i32")
                case "tensor":
                    ops.append(f"{other} = arith.addi {tensor} %t : tensor<2xi32>")
                    tensors.append(other)
                    continue
                case "load":
                    ops.append(f"{new} = memref.load {cell} : i32")
                case "store":
                    ops.append(f"memref.store {a} {cell}")
                    continue
                case "alloc":
                    ops += [f"{other} = {ALLOC} : memref<i32>", f"memref.store {a} {other}"]
                    ops.append(f"{new} = memref.load {other} : i32")
                    cells.append(other)
                case "call":
                    target = rng.randrange(2)
                    name, callee = rng.choice(
                        [(f"func.call_indirect %f{target}", ""), ("func.call", f"@f{target}")]
                    )
                    attribute = f" {{callee = {callee}}}" if callee else ""
                    ops.append(
                        f"{new} {other} = {name} %less {a} {tensor} {cell}{attribute}"
                        " : i32, tensor<2xi32>"
                    )
                    tensors.append(other)
            numbers += [new, new]
        return ops, f"{rng.choice(numbers)} {rng.choice(tensors)}"

    for function in range(2):
        body, carried = fill(["%x", "%a"], ["%t", "%u"])
        tail, results = fill(["%x", "%b"], ["%w"])
        blocks = [
            ["^stop", "func.return %x %t"],
            [
                "^loop(%i: i32, %a: i32, %u: tensor<2xi32>)",
                *body,
                "%j = arith.subi %i %one : i32",
                f"cf.switch %i %j {carried} {carried} ^loop ^exit "
                "{case_values = dense<0> : vector<1xi32>, case_operand_segments = array<i32: 2>, "
                "operandSegmentSizes = array<i32: 1, 3, 2>}",
            ],
            ["^exit(%b: i32, %w: tensor<2xi32>)", *tail, f"func.return {results}"],
        ]
        rng.shuffle(blocks)
        entry = [
            *(f"%f{each} = func.constant {{value = @f{each}}} : {type}" for each in range(2)),
            "%one = arith.constant {value = 1 : i32} : i32",
            "%less = arith.subi %fuel %one : i32",
            "%empty = arith.cmpi %fuel %one {predicate = 2} : i1",
            "cf.cond_br %empty %one %x %t ^stop ^loop {operandSegmentSizes = array<i32: 1, 0, 3>}",
        ]
        lines.append(
            f"func @f{function}(%fuel: i32, %x: i32, %t: tensor<2xi32>, %cell: memref<i32>)"
            " -> (i32, tensor<2xi32>)"
        )
        lines += [f"  {line}" for block in [entry, *blocks] for line in block]
    return build("\n".join(lines))


def outcome(module):
    arguments = [np.array(each, np.int32) for each in (2, 5, [3, -7], 11)]
    return [each.tolist() for each in (*run(module, "f0", *arguments), *arguments)]


@pytest.mark.parametrize("seed", range(100))
def test_random_programs_keep_their_meaning(seed):
    module = random_program(random.Random(seed))
    before, twin = outcome(module), json.read(json.write(module))
    apply(PASS, module)
    apply(PASS, twin)
    assert outcome(module) == before
    assert json.write(twin) == json.write(module)


def test_quantized_values_keep_their_meaning():
    module = build(f"""
        func @g(%q: {Q}) -> {Q}
        func @f(%x: f32) -> f32
          %q = quant.qcast %x : {Q}
          %r = func.call %q {{callee = @g}} : {Q}
          %y = quant.dcast %r : f32
          func.return %y
    """)
    apply(PASS, module)
    assert Interpreter(module, {"g": lambda box: box}).call("f", np.array(100.2, "f")) == [100.0]


def test_iree_verifies_loops_recursion_indirect_calls_and_each_kind_of_box():
    kinds = [Q, f"tensor<?x{Q}>", "tensor<*xf32>", "complex<f32>", "vector<4xi1>", "!hal.buffer"]
    modules = [random_program(random.Random(seed)) for seed in range(10)]
    modules += [
        build(f"util @f(%x: {kind}) -> {kind}\n  %y = my.op %x : {kind}\n  util.return %y")
        for kind in kinds
    ]
    for module in modules:
        apply(PASS, module)
    text = "\n// -----\n".join(mlir.write(module) for module in modules)
    printed = iree_opt(text, "--split-input-file")
    assert printed.count("memref.alloc") > len(modules)
