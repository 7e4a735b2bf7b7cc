import random

import numpy as np
import pytest

from quantsat.ir.interpreter import run
from quantsat.ir.passes.constants import PASS
from tests.ir.shorthand import apply, build, check

T = "tensor<4xf32>"
ONE = "arith.constant {value = 1 : index} : index"
TABLE = f"stablehlo.constant {{value = dense<[1.0, 2.0, 3.0, 4.0]> : {T}}} : {T}"
HANDLE = f"!iree_tensor_ext.dispatch.tensor<readonly:{T}>"
LOAD = "iree_tensor_ext.dispatch.tensor.load"
DYNAMIC = -(2**63)


def segments(*sizes):
    return f"operandSegmentSizes = array<i32: {', '.join(map(str, sizes))}>"


def window(offset, size, stride=1):
    return (
        f"static_offsets = array<i64: {offset}>, static_sizes = array<i64: {size}>, "
        f"static_strides = array<i64: {stride}>"
    )


def test_copies_keep_their_order_come_once_and_leave_the_workload():
    report = check(
        PASS,
        f"""
        func @f(%x: {T})
          %unused = {ONE}
          %a = {TABLE}
          %b = {ONE}
          iree.dispatch_region %b %b %x %a %a
            ^entry(%b1: index, %x1: {T}, %a1: {T}, %a2: {T})
            my.op %b1 %x1 %a1 %a2
            iree.return
          func.return
        """,
        f"""
        func @f(%x: {T})
          %unused = {ONE}
          %b = {ONE}
          iree.dispatch_region %b %x
            ^entry(%x1: {T})
            %a1 = {TABLE}
            %b1 = {ONE}
            my.op %b1 %x1 %a1 %a1
            iree.return
          func.return
        """,
    )
    assert (report.regions, report.copied, report.removed) == (1, 2, 1)


def test_a_workload_alone_changes_nothing():
    check(PASS, f"%w = {ONE}\niree.dispatch_region %w\n  iree.return")


def captured(type, inner="my.op %c", **options):
    """The report on a region that uses a constant of this type."""
    module = build(
        f"%c = arith.constant {{value = dense<0> : {type}}} : {type}\n"
        f"flow.dispatch.region\n  {inner}\n  flow.return"
    )
    return apply(PASS, module, **options)


@pytest.mark.parametrize(
    ("element", "most"),
    [
        ("f32", 256),
        ("index", 128),
        ("i4", 2048),
        ("i1", 8192),
        ("complex<f64>", 64),
        ("!quant.uniform<i16:f32, 0.5>", 512),
    ],
)
def test_small_goes_by_the_full_shape(element, most):
    assert captured(f"tensor<2x{most // 2}x{element}>").changed
    large = captured(f"tensor<{most + 1}x{element}>")
    assert not large.changed
    assert "over 1024 bytes" in large.skipped[0].reason


def test_scalars_are_small_whatever_the_limit():
    assert captured("i64", max_bytes=0).changed
    assert not captured("tensor<i64>", max_bytes=7).changed
    assert not captured("tensor<1x!my.type>").changed


@pytest.mark.parametrize("name", ["dot", "dot_general", "convolution"])
def test_a_blocking_op_at_any_depth_keeps_the_region_as_it_is(name):
    inner = f"%u = my.op %c : tensor<*xf32>\n  my.if\n    %y = stablehlo.{name} %u %u : {T}"
    assert f"stablehlo.{name}" in captured(T, inner).skipped[0].reason
    assert captured(T, inner, blocking_ops=["my.other"]).changed
    assert not captured(T, blocking_ops=["my.op"]).changed


def test_constants_and_regions_are_found_at_any_depth():
    check(
        PASS,
        f"""
        builtin.module
          util @f()
            my.if
              %c = {TABLE}
              flow.dispatch.region
                flow.dispatch.region
                  my.if
                    my.op %c
                  flow.return
                flow.return
            util.return
        """,
        f"""
        builtin.module
          util @f()
            my.if
              flow.dispatch.region
                flow.dispatch.region
                  %c = {TABLE}
                  my.if
                    my.op %c
                  flow.return
                flow.return
            util.return
        """,
    )


def test_an_original_with_other_users_stays():
    check(
        PASS,
        f"%c = {ONE}\nmy.op %c\nflow.dispatch.region\n  flow.return %c",
        f"%c = {ONE}\nmy.op %c\nflow.dispatch.region\n  %d = {ONE}\n  flow.return %d",
    )


def test_whole_loads_become_the_constant_and_partial_ones_slices():
    check(
        PASS,
        f"""
        func @f(%i: index)
          %c = {TABLE}
          flow.dispatch.workgroups %c %i {{{segments(0, 2, 0, 0)}}}
            ^entry(%h: {HANDLE}, %j: index)
            %all = {LOAD} %h {{{segments(1, 0, 0, 0, 0)}, {window(0, 4)}}} : {T}
            %odd = {LOAD} %h %j {{{segments(1, 0, 1, 0, 0)}, {window(DYNAMIC, 2, 2)}}} \
                : tensor<2xf32>
            my.op %all %odd
            flow.return
          func.return
        """,
        f"""
        func @f(%i: index)
          flow.dispatch.workgroups %i {{{segments(0, 1, 0, 0)}}}
            ^entry(%j: index)
            %c = {TABLE}
            %odd = tensor.extract_slice %c %j {{{segments(1, 1, 0, 0)}, {window(DYNAMIC, 2, 2)}}} \
                : tensor<2xf32>
            my.op %c %odd
            flow.return
          func.return
        """,
    )


def test_any_other_use_of_a_handle_keeps_the_argument():
    report = check(
        PASS,
        f"""
        %c = {TABLE}
        flow.dispatch.workgroups %c {{{segments(0, 1, 0, 0)}}}
          ^entry(%h: {HANDLE})
          my.write %h
          %all = {LOAD} %h {{{window(0, 4)}}} : {T}
          flow.return
        """,
    )
    assert "'my.write'" in report.skipped[0].reason


def test_a_tied_argument_stays_and_is_renumbered():
    report = check(
        PASS,
        f"""
        %n = {ONE}
        %c = {TABLE}
        %r %s = flow.dispatch.workgroups %n %n %c %n \
            {{{segments(1, 2, 0, 1)}, tied_operands = [-1 : index, 1 : index]}} : tensor<?xf32>, {T}
          ^entry(%m: index, %h: {HANDLE}, %out: !my.handle)
          my.op %m
          flow.return
        """,
        f"""
        %n = {ONE}
        %c = {TABLE}
        %r %s = flow.dispatch.workgroups %n %c %n \
            {{{segments(1, 1, 0, 1)}, tied_operands = [-1 : index, 0 : index]}} : tensor<?xf32>, {T}
          ^entry(%h: {HANDLE}, %out: !my.handle)
          %m = {ONE}
          my.op %m
          flow.return
        """,
    )
    assert "tied" in report.skipped[0].reason


def random_program(rng):
    """Regions of all three kinds, nested in each other, that share constants."""
    ids = (f"%v{n}" for n in range(10**6))

    def block(values, depth):
        values, lines = list(values), []
        for _ in range(rng.randint(2, 5)):
            new, operands = next(ids), rng.choices(values, k=rng.randint(2, 4))
            kind = rng.choice([constant, constant, subtract, *[legacy, region, workgroups][:depth]])
            lines += kind(new, operands, depth - 1)
            values += [new, new]
        last, *_ = subtract(result := next(ids), [values[-1], rng.choice(values)], 0)
        return [*lines, last], result

    def constant(new, operands, depth):
        numbers = [float(rng.randint(-9, 9)) for _ in range(4)]
        return [f"{new} = arith.constant {{value = dense<{numbers}> : {T}}} : {T}"]

    def subtract(new, operands, depth):
        return [f"{new} = arith.subf {operands[0]} {operands[1]} : {T}"]

    def legacy(new, operands, depth):
        inner = [next(ids) for _ in operands[1:]]
        lines, result = block(inner, depth)
        head = f"^entry({', '.join(f'{each}: {T}' for each in inner)})"
        op = f"{new} = iree.dispatch_region {' '.join(operands)} : {T}"
        return [op, *indent([head, *lines, f"iree.return {result}"])]

    def region(new, operands, depth):
        lines, result = block(operands, depth)
        return [f"{new} = flow.dispatch.region : {T}", *indent([*lines, f"flow.return {result}"])]

    def workgroups(new, operands, depth):
        tied = rng.randrange(-1, len(operands))
        handles = [next(ids) for _ in range(len(operands) + (tied < 0))]
        loads, loaded = [], [next(ids) for _ in operands]
        for value, handle in zip(loaded, handles, strict=False):
            if rng.random() < 0.5:
                loads.append(f"{value} = {LOAD} {handle} {{{window(0, 4)}}} : {T}")
            else:
                half = next(ids)
                loads.append(f"{half} = {LOAD} {handle} {{{window(1, 2, 2)}}} : tensor<2xf32>")
                loads.append(
                    f"{value} = stablehlo.concatenate {half} {half} {{dimension = 0}} : {T}"
                )
        lines, result = block(loaded, depth)
        store = f"iree_tensor_ext.dispatch.tensor.store {result} {handles[tied]} {{{window(0, 4)}}}"
        head = f"^entry({', '.join(f'{each}: {HANDLE}' for each in handles)})"
        attributes = f"{segments(0, len(operands), 0, 0)}, tied_operands = [{tied} : index]"
        op = f"{new} = flow.dispatch.workgroups {' '.join(operands)} {{{attributes}}} : {T}"
        return [op, *indent([head, *loads, *lines, store, "flow.return"])]

    def indent(lines):
        return [f"  {line}" for line in lines]

    lines, result = block(["%x", "%c"], 3)
    body = indent([f"%c = {TABLE}", *lines, f"func.return {result}"])
    return build("\n".join([f"func @f(%x: {T}) -> {T}", *body]))


def test_random_programs_keep_their_meaning():
    copied = 0
    for seed in range(150):
        module, x = random_program(random.Random(seed)), [0.5, 10, 100, 1000]
        before = run(module, "f", x)
        copied += apply(PASS, module).copied
        np.testing.assert_array_equal(run(module, "f", x), before, f"seed {seed}")
    assert copied > 150
