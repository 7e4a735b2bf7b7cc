"""Where maps start, and how they get past an op that has no exact rule."""

import numpy as np
import pytest

from tests.ir.passes.index_maps.checks import analyze, entry, one_op, reached

V, M = "tensor<4xf32>", "tensor<4x4xf32>"
ALL = set(np.ndindex(4))


def reversed_then(lines):
    body = "".join(f"\n  {line}" for line in lines.split("; "))
    head = f"util @f(%a: {V}, %c: i1, %m: memref<4xf32>, %b: !hal.buffer)"
    reverse = f"%y = stablehlo.reverse %a {{dimensions = [0]}} : {V}"
    return analyze(f"{head}\n  {reverse}{body}\n  util.return")


@pytest.mark.parametrize(
    "lines",
    [
        "%v = hal.tensor.export %y : !hal.buffer_view",
        f"%t = hal.tensor.alias %y %b : {V}",
        "util.global.store %y {global = @state}",
        "%n = bufferization.to_buffer %y : memref<4xf32>",
        "bufferization.materialize_in_destination %y %m",
        f"%t = stablehlo.custom_call %y {{has_side_effect = true}} : {V}",
        "scf.if %c;   my.print %y;   scf.yield",
        "scf.if %c;   iree.store_output %y %m;   scf.yield",
    ],
)
def test_whatever_leaves_a_function_is_an_output(lines):
    assert entry(reversed_then(lines), "a").maps == ["(d0) -> (-d0 + 3)"]


@pytest.mark.parametrize(
    "lines", [f"%t = stablehlo.sort %y : {V}", f"%t = scf.if %c : {V};   scf.yield %y"]
)
def test_what_is_computed_and_dropped_is_not(lines):
    report = reversed_then(lines)
    assert entry(report, "a") is None
    assert "no rule, and no output depends on it" in report.skipped[0].reason


def test_an_op_without_a_rule_may_read_anything_and_the_others_stay_exact():
    report = analyze(f"""
        func @f(%a: {V}, %b: {V}, %c: {V}) -> {V}
          %s = stablehlo.while %a : {V}
            stablehlo.return %c
          %y = stablehlo.add %s %b : {V}
          func.return %y
    """)
    assert reached(report, "a", (1,)) == reached(report, "c", (1,)) == ALL
    assert reached(report, "b", (1,)) == {(1,)}
    assert [each.reason for each in report.skipped] == [
        "'stablehlo.while' has no exact rule, so it may read any element of its operands"
    ]


def test_a_handle_carries_all_of_what_went_into_it():
    report = analyze(f"""
        func @f(%a: {V}) -> tensor<2xf32>
          %t = stablehlo.tuple %a : tuple<{V}>
          %y = my.unpack %t : tensor<2xf32>
          func.return %y
    """)
    assert reached(report, "a", (1,), domain=[2]) == ALL


def test_an_unknown_branch_may_pass_anything():
    report = analyze(f"""
        func @f(%a: {V}) -> {V}
          my.br %a ^exit
          ^exit(%y: {V})
          func.return %y
    """)
    assert reached(report, "a", (0,)) == ALL


def test_an_unranked_tensor_is_needed_whole():
    report = analyze(f"""
        func @f(%a: {V}) -> {V}
          %u = tensor.cast %a : tensor<*xf32>
          %y = tensor.cast %u : {V}
          func.return %y
    """)
    assert entry(report, "u").maps == ["(d0) -> ()"]
    assert reached(report, "a", (0,)) == ALL


def test_a_form_that_a_rule_does_not_cover_is_named():
    report = one_op("stablehlo.convolution %a %b", "4xf32", "4xf32", "4xf32")
    assert reached(report, "b", (0,)) == ALL
    assert "needs the attribute 'dimension_numbers', so it may" in report.skipped[0].reason


def test_a_wide_op_is_not_listed_for_each_pair():
    names = range(100)
    arguments = ", ".join(f"%a{n}: {V}" for n in names)
    taken, given = (" ".join(f"%{letter}{n}" for n in names) for letter in "ay")
    types = ", ".join([V] * len(names))
    report = analyze(f"""
        func @f({arguments}) -> ({types})
          {given} = my.op {taken} : {types}
          func.return {given}
    """)
    assert reached(report, "a99", (0,)) == ALL
    assert not report.steps


def test_maps_that_differ_only_in_their_range_symbols_count_once():
    report = analyze(f"""
        func @f(%a: {M}, %v: {V}) -> {V}
          %p = stablehlo.dot %a %v : {V}
          %q = stablehlo.dot %a %v : {V}
          %y = stablehlo.add %p %q : {V}
          func.return %y
    """)
    assert entry(report, "a").maps == ["(d0)[s0] -> (d0, s0)"]
