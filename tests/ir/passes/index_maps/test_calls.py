import random

import numpy as np
import pytest

from quantsat.ir.core import Block, Operation, Region, Value
from quantsat.ir.interpreter import run
from quantsat.ir.passes.index_maps import PASS, calls
from quantsat.ir.types import FunctionType
from tests.ir.passes.index_maps.checks import Sources, analyze, both_ways, entry, reached, traced
from tests.ir.shorthand import apply, build
from tests.ir.tensor_programs import Program, random_shape

V, M = "tensor<4xf32>", "tensor<4x4xf32>"
REVERSE = f"""
        func @reverse(%x: {V}) -> {V}
          %y = stablehlo.reverse %x {{dimensions = [0]}} : {V}
          func.return %y
"""


def test_each_call_has_its_own_maps():
    report = analyze(f"""
        func @f(%a: {V}, %b: {V}) -> {V}
          %once = func.call %a {{callee = @reverse}} : {V}
          %half = func.call %b {{callee = @reverse}} : {V}
          %twice = func.call %half {{callee = @reverse}} : {V}
          %y = stablehlo.add %once %twice : {V}
          func.return %y
    {REVERSE}""")
    assert entry(report, "a").maps == entry(report, "x").maps == ["(d0) -> (-d0 + 3)"]
    assert entry(report, "b").maps == ["(d0) -> (d0)"]
    assert list(dict.fromkeys(each.function for each in report.values)) == ["f", "reverse"]
    assert not report.skipped


def test_a_result_needs_only_its_own_arguments():
    report = analyze(f"""
        func @swap(%x: {V}, %y: {V}) -> ({V}, {V})
          func.return %y %x
        func @f(%a: {V}, %b: {V}) -> {V}
          %p %q = func.call %a %b {{callee = @swap}} : {V}, {V}
          func.return %p
    """)
    assert (entry(report, "a"), entry(report, "b").maps) == (None, ["(d0) -> (d0)"])


def test_two_calls_do_not_share_a_range():
    report = analyze(f"""
        func @mix(%x: tensor<?x4x4xf32>) -> tensor<?x4x4xf32>
          %w = my.weights : {M}
          %y = stablehlo.dot_general %x %w {{dot_dimension_numbers = #stablehlo.dot<\
              lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>}} \
              : tensor<?x4x4xf32>
          func.return %y
        func @f(%a: tensor<?x4x4xf32>) -> tensor<?x4x4xf32>
          %b = func.call %a {{callee = @mix}} : tensor<?x4x4xf32>
          %c = func.call %b {{callee = @mix}} : tensor<?x4x4xf32>
          func.return %c
    """)
    assert reached(report, "a", (7, 0, 0)) == {(7, *each) for each in np.ndindex(4, 4)}


def test_sizes_and_data_are_those_of_the_call():
    report = analyze("""
        func @take(%x: tensor<?xf32>, %i: tensor<i32>) -> tensor<2xf32>
          %r = stablehlo.reverse %x {dimensions = [0]} : tensor<?xf32>
          %j = stablehlo.abs %i : tensor<i32>
          %near = stablehlo.dynamic_slice %x %i {slice_sizes = [2]} : tensor<2xf32>
          %far = stablehlo.dynamic_slice %r %j {slice_sizes = [2]} : tensor<2xf32>
          %y = stablehlo.add %near %far : tensor<2xf32>
          func.return %y
        func @f(%a: tensor<?xf32>, %k: tensor<i32>) -> tensor<2xf32>
          %b = func.call %a %k {callee = @take} : tensor<2xf32>
          func.return %b
    """)
    inner = {each.name: each.value for each in report.symbols if each.function == "take"}
    outer = [each for each in report.symbols if each.function == "f"]
    assert {(each.kind, each.value or inner[each.original], each.call) for each in outer} == {
        ("size", "a", ""),
        ("data", "k", ""),
        ("size", "r", "b"),
        ("data", "j", "b"),
    }


def outline(module, rng):
    """Move runs of ops into functions of their own, and runs of those again."""
    for number in range(rng.randint(1, 5)):
        *ops, _ = rng.choice(module.functions()).regions[0].blocks[0]
        start = rng.randrange(len(ops))
        moved = ops[start : rng.randint(start + 1, len(ops))]
        made = [result for op in moved for result in op.results]
        taken = list(dict.fromkeys(v for op in moved for v in op.operands if v not in made))
        given = [value for value in made if not set(value.users) <= set(moved)]
        results = [Value(value.type) for value in given]
        moved[0].insert_before(Operation("func.call", taken, results, {"callee": f"@g{number}"}))
        for value, result in zip(given, results, strict=True):
            for user, position in value.uses():
                if user not in moved:
                    user.set_operand(position, result)
        block = Block(Value(value.type) for value in taken)
        inside = dict(zip(taken, block.arguments, strict=True))
        for op in moved:
            block.append(op.detach()).set_operands([inside.get(v, v) for v in op.operands])
        block.append(Operation("func.return", given))
        type = FunctionType(*(tuple(value.type for value in each) for each in (taken, given)))
        attributes = {"sym_name": f'"g{number}"', "function_type": type.text}
        module.body.append(Operation("func.func", (), (), attributes, regions=[Region([block])]))


def outlined_program(seed):
    rng = random.Random(seed)
    program = Program(rng, traced(random_shape(rng, 24)), Sources(), rng.randint(1, 6))
    outline(program.module, rng)
    return program


@both_ways
def test_maps_through_calls_agree_with_numpy(simplify):
    for seed in range(150):
        program = outlined_program(seed)
        report = apply(PASS, program.module, simplify=simplify)
        for point in np.ndindex(program.value.shape):
            assert reached(report, "x", point, function="f") == program.value[point], seed


@pytest.mark.parametrize(("length", "max_maps"), [(60, 64), (2000, 1)])
def test_past_a_limit_they_leave_nothing_out(length, max_maps, monkeypatch):
    monkeypatch.setattr(calls, "MAX_LENGTH", length)
    widened = 0
    for seed in range(60):
        program = outlined_program(seed)
        report = apply(PASS, program.module, max_maps=max_maps)
        for point in np.ndindex(program.value.shape):
            found = reached(report, "x", point, function="f")
            assert found >= program.value[point], seed
            widened += found > program.value[point]
    assert widened


def nested(depth, calls_each):
    """Each function shuffles its argument, and then applies the next one so many times."""
    lines = []
    for level in range(depth):
        lines += [
            f"func @f{level}(%x: tensor<2x3xi32>) -> tensor<2x3xi32>",
            "  %t = stablehlo.transpose %x {permutation = [1, 0]} : tensor<3x2xi32>",
            "  %0 = stablehlo.reshape %t : tensor<2x3xi32>",
        ]
        count = calls_each if level < depth - 1 else 0
        call = f"{{callee = @f{level + 1}}} : tensor<2x3xi32>"
        lines += [f"  %{n + 1} = func.call %{n} {call}" for n in range(count)]
        lines.append(f"  func.return %{count}")
    return build("\n".join(lines))


@pytest.mark.parametrize("calls_each", [1, 2])
def test_nested_calls_are_exact_while_short_and_leave_the_report_linear(calls_each):
    (y,) = run(module := nested(2, calls_each), "f0", np.arange(6).reshape(2, 3))
    report = apply(PASS, module)
    for point in np.ndindex(2, 3):
        assert reached(report, "x", point, function="f0") == {divmod(y[point], 3)}
    small, large = (PASS.run(nested(n, calls_each), PASS.options()) for n in (120, 1200))
    assert len(large.dump) < 13 * len(small.dump)


def test_recursion_and_declarations_may_read_anything():
    report = analyze(f"""
        func @outside(%x: {V}) -> {V}
        func @f(%a: {V}, %b: {V}) -> {V}
          %p = func.call %a %a {{callee = @f}} : {V}
          %q = func.call %b {{callee = @outside}} : {V}
          %y = stablehlo.add %p %q : {V}
          func.return %y
    """)
    assert reached(report, "a", (0,)) == reached(report, "b", (0,)) == set(np.ndindex(4))
    assert sum("'func.call' has no exact rule" in each.reason for each in report.skipped) == 2


def test_what_leaves_a_callee_leaves_its_caller():
    report = analyze(f"""
        util @log(%x: {V}, %y: {V}) -> {V}
          util.global.store %x {{global = @last}}
          util.return %y
        util @f(%a: {V}, %b: {V})
          %unused = util.call %a %b {{callee = @log}} : {V}
          util.return
    """)
    assert (entry(report, "a").maps, entry(report, "b")) == (["(d0) -> (d0)"], None)


def test_a_branch_in_a_callee_needs_its_condition():
    report = analyze(f"""
        func @pick(%c: i1, %x: {V}, %y: {V}) -> {V}
          cf.cond_br %c ^first ^second
          ^first
          func.return %x
          ^second
          %z = func.call %y {{callee = @reverse}} : {V}
          func.return %z
        func @f(%p: i1, %a: {V}, %b: {V}) -> {V}
          %r = func.call %p %a %b {{callee = @pick}} : {V}
          func.return %r
    {REVERSE}""")
    maps = [entry(report, name).maps for name in "pab"]
    assert maps == [["(d0) -> ()"], ["(d0) -> (d0)"], ["(d0) -> (-d0 + 3)"]]
