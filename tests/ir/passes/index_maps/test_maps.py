import itertools
import random
import re

import islpy
import numpy as np
import pytest

from quantsat.ir.errors import InputError
from quantsat.ir.interpreter import run
from quantsat.ir.passes.index_maps import PASS, brevity
from tests.ir.passes.index_maps.checks import (
    Sources,
    analyze,
    both_ways,
    entry,
    one_op,
    reached,
    traced,
)
from tests.ir.shorthand import apply, build
from tests.ir.tensor_programs import Program, array, random_shape, tensor


def chain(first, steps, **options):
    """The report on a chain of (op, attributes, shape) steps, from %0."""
    lines = [f"func @f(%0: {tensor(first)}) -> {tensor(steps[-1][2])}"]
    for n, (name, attributes, shape) in enumerate(steps):
        lines.append(f"%{n + 1} = stablehlo.{name} %{n} {{{attributes}}} : {tensor(shape)}")
    return analyze("\n  ".join([*lines, f"func.return %{len(steps)}"]), **options)


def traced_program(seed):
    rng = random.Random(seed)
    x = traced(random_shape(rng, rng.choice([12, 24, 30, 36])))
    return Program(rng, x, Sources(), rng.randint(1, 6))


def assert_exact(program, **options):
    report = apply(PASS, program.module, **options)
    for point in np.ndindex(program.value.shape):
        assert reached(report, "x", point) == program.value[point]
    return report


@both_ways
def test_maps_agree_with_numpy_at_every_element(simplify):
    for seed in range(250):
        assert_exact(traced_program(seed), simplify=simplify)


@both_ways
def test_abbreviated_maps_and_conditions_agree_with_numpy_too(simplify, monkeypatch):
    monkeypatch.setattr(brevity, "MAX_MAP_LENGTH", 40)
    monkeypatch.setattr(brevity, "MAX_CONDITION_LENGTH", 30)
    monkeypatch.setattr(brevity, "SHORT_MAP_LENGTH", 30)
    monkeypatch.setattr(brevity, "ALLOWANCE", 60)
    reports = [assert_exact(traced_program(seed), simplify=simplify) for seed in range(60)]
    assert {"expression", "condition"} <= {s.kind for report in reports for s in report.symbols}


def as_isl(report, value):
    """The relation from work items to elements, with conditions and ranged symbols."""
    relations = []
    for read in entry(report, value).reads:
        inputs = [f"d{position}" for position in range(len(read.domain))]
        results = re.findall("[^,]+", read.map.split(" -> ")[1][1:-1])
        facts = [f"0 <= {name} < {size}" for name, size in zip(inputs, read.domain, strict=True)]
        facts += [f"0 <= {symbol.name} < {symbol.end}" for symbol in report.symbols]
        facts += [f"o{position} = {result}" for position, result in enumerate(results)]
        facts += re.findall("[^,]+", read.condition.partition(" : ")[2][1:-1].replace("==", "="))
        outputs = ", ".join(f"o{position}" for position in range(len(results)))
        parameters = ", ".join(symbol.name for symbol in report.symbols)
        text = (
            f"[{parameters}] -> {{ [{', '.join(inputs)}] -> [{outputs}] : {' and '.join(facts)} }}"
        )
        relations.append(islpy.Map(text.replace("floordiv", "//").replace("mod", "%")))
    for other in relations[1:]:
        relations[0] = relations[0].union(other)
    return relations[0]


def test_isl_confirms_that_simplified_maps_equal_plain_ones():
    shorter = 0
    for seed in range(120):
        module = traced_program(seed).module
        on, off = (apply(PASS, module, simplify=simplify) for simplify in (True, False))
        assert as_isl(on, "x").is_equal(as_isl(off, "x")), seed
        shorter += len(on.dump) < len(off.dump)
    assert shorter > 30


@pytest.mark.parametrize(
    ("op", "shapes", "expected"),
    [
        ("stablehlo.add %a %a", ["2x3xf32"] * 2, ["(d0, d1) -> (d0, d1)"]),
        ("math.exp %a", ["f32"] * 2, ["() -> ()"]),
        ("arith.negf %a", ["?xf32"] * 2, ["(d0) -> (d0)"]),
        ("stablehlo.convert %a", ["2xf32", "2xi8"], ["(d0) -> (d0)"]),
        ("stablehlo.bitcast_convert %a", ["2xf32", "2x4xi8"], ["(d0, d1) -> (d0)"]),
        ("stablehlo.bitcast_convert %a", ["2x4xi8", "2xf32"], ["(d0)[s0] -> (d0, s0)"]),
        ("quant.qcast %a", ["2xf32", "tensor<2x!quant.uniform<i8:f32, 1.0>>"], ["(d0) -> (d0)"]),
        ("stablehlo.select %a %b %b", ["i1", "2xf32", "2xf32"], ["(d0) -> ()", "(d0) -> (d0)"]),
        (
            "fxpmath.real_mul_ew %a %b",
            ["3xf32", "2x1xf32", "2x3xf32"],
            ["(d0, d1) -> (d1)", "(d0, d1) -> (d0, 0)"],
        ),
        ("stablehlo.reshape %a", ["2x1x3xf32", "1x2x3xf32"], ["(d0, d1, d2) -> (d1, 0, d2)"]),
        ("stablehlo.reshape %a", ["?x1x?xf32", "?x?xf32"], ["(d0, d1) -> (d0, 0, d1)"]),
        ("stablehlo.reshape %a", ["3x4xf32", "12xf32"], ["(d0) -> (d0 floordiv 4, d0 mod 4)"]),
        ("stablehlo.reshape %a", ["?xf32", "?x4xf32"], ["(d0, d1) -> (d0 * 4 + d1)"]),
        ("stablehlo.reshape %a", ["0x4xf32", "2x0xf32"], ["(d0, d1) -> (0, 0)"]),
        (
            "stablehlo.transpose %a {permutation = array<i64: 1, 2, 0>}",
            ["2x3x4xf32", "3x4x2xf32"],
            ["(d0, d1, d2) -> (d2, d0, d1)"],
        ),
        (
            "stablehlo.broadcast %a {broadcast_sizes = array<i64: 5>}",
            ["3xf32", "5x3xf32"],
            ["(d0, d1) -> (d1)"],
        ),
        (
            "stablehlo.broadcast_in_dim %a {broadcast_dimensions = array<i64: 2, 1, 0>}",
            ["4x1x2xf32", "2x3x4xf32"],
            ["(d0, d1, d2) -> (d2, 0, d0)"],
        ),
        ("stablehlo.reverse %a {dimensions = [0]}", ["4xf32"] * 2, ["(d0) -> (-d0 + 3)"]),
        (
            "stablehlo.slice %a {start_indices = [1], limit_indices = [8], strides = [3]}",
            ["9xf32", "3xf32"],
            ["(d0) -> (d0 * 3 + 1)"],
        ),
        (
            "stablehlo.dynamic_slice %a %b {slice_sizes = [3]}",
            ["9xf32", "i32", "3xf32"],
            ["(d0)[s0] -> (d0 + s0)", "(d0) -> ()"],
        ),
        (
            "stablehlo.dot %a %b",
            ["2x3xf32", "3xf32", "2xf32"],
            ["(d0)[s0] -> (d0, s0)", "(d0)[s0] -> (s0)"],
        ),
        (
            "fxpmath.real_matmul_bias %a %b %c",
            ["2x3xf32", "3x4xf32", "4xf32", "2x4xf32"],
            ["(d0, d1)[s0] -> (d0, s0)", "(d0, d1)[s0] -> (s0, d1)", "(d0, d1) -> (d1)"],
        ),
    ],
)
def test_each_rule(op, shapes, expected):
    report = one_op(op, *shapes)
    assert [entry(report, name).maps for name in "abc"[: len(expected)]] == [[m] for m in expected]


def test_concatenate_and_pad_report_their_conditions():
    joined = one_op("stablehlo.concatenate %a %b {dimension = 0}", "2xf32", "3xf32", "5xf32")
    assert joined.dump == (
        "@f\n"
        "  stablehlo.concatenate %y: (d0) -> (d0)\n"
        "    %a: (d0) -> (d0) if (d0) : (-d0 + 1 >= 0)\n"
        "    %b: (d0) -> (d0 - 2) if (d0) : (d0 - 2 >= 0)\n"
    )
    amounts = "edge_padding_low = [1], edge_padding_high = [0], interior_padding = [1]"
    padded = one_op(f"stablehlo.pad %a %b {{{amounts}}}", "3xf32", "f32", "6xf32")
    (read,) = entry(padded, "a").reads
    assert read.map == "(d0) -> ((d0 - 1) floordiv 2)"
    assert read.condition == "(d0) : (d0 - 1 >= 0, (d0 - 1) mod 2 == 0)"
    assert entry(padded, "b").maps == ["(d0) -> ()"]


@pytest.mark.parametrize(
    ("fields", "sizes", "indices", "result"),
    [
        ("offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], "
         "index_vector_dim = 1", [1, 3], (2,), (2, 3)),
        ("offset_dims = [0, 2], start_index_map = [1, 0]", [2, 3], (2, 5), (2, 5, 3)),
        ("offset_dims = [1], operand_batching_dims = [0], start_indices_batching_dims = [0], "
         "start_index_map = [1], index_vector_dim = 1", [1, 2], (4, 1), (4, 2)),
    ],
)  # fmt: skip
def test_gather_reads_what_its_symbols_say(fields, sizes, indices, result):
    module = build(f"""
        func @f(%a: tensor<4x5xi32>, %b: {tensor(indices)}) -> {tensor(result)}
          %y = stablehlo.gather %a %b {{dimension_numbers = #stablehlo.gather<{fields}>, \
              slice_sizes = {array(sizes)}}} : {tensor(result)}
          func.return %y
    """)
    a, b = np.arange(20).reshape(4, 5), np.random.default_rng(0).integers(-1, 6, indices)
    (y,), report = run(module, "f", a, b), apply(PASS, module)
    for point in np.ndindex(result):
        assert [a[index] for index in reached(report, "a", point, data={"b": b})] == [y[point]]
    assert set().union(*(reached(report, "b", point) for point in np.ndindex(result))) == set(
        np.ndindex(indices)
    )


def test_an_extracted_scalar_leads_back_to_its_tensor_and_its_index():
    report = analyze("""
        func @f(%a: tensor<7xf32>, %b: tensor<i32>) -> f32
          %n = tensor.extract %b : i32
          %i = arith.index_cast %n : index
          %y = tensor.extract %a %i : f32
          func.return %y
    """)
    assert (entry(report, "a").maps, entry(report, "b").maps) == (["()[s0] -> (s0)"], ["() -> ()"])
    assert [(s.kind, s.value, s.end) for s in report.symbols] == [("data", "i", "7")]


@pytest.mark.parametrize("seed", range(200))
def test_reshapes_that_end_where_they_began_give_the_identity(seed):
    rng = random.Random(seed)
    count = rng.choice([24, 60, 210, 720, 4096])
    first, *others = [random_shape(rng, count) for _ in range(rng.randint(2, 6))]
    report = chain(first, [("reshape", "", shape) for shape in [*others, first]])
    dimensions = ", ".join(f"d{n}" for n in range(len(first)))
    assert entry(report, "0").maps == [f"({dimensions}) -> ({dimensions})"]


def test_without_simplify_they_do_not():
    report = chain((2, 6), [("reshape", "", (3, 4)), ("reshape", "", (2, 6))], simplify=False)
    assert "floordiv" in entry(report, "0").maps[0]


@both_ways
def test_thirty_shuffles_stay_bounded_and_right(simplify):
    steps, value = [], np.arange(210).reshape(14, 15)
    for shape in itertools.islice(itertools.cycle([(6, 35), (10, 21), (7, 30)]), 30):
        steps += [("reshape", "", shape), ("transpose", "permutation = [1, 0]", shape[::-1])]
        value = value.reshape(shape).T
    report = chain((14, 15), steps, simplify=simplify)
    assert 10_000 < max(len(text) for each in report.values for text in each.maps) <= 20_000
    for point in np.ndindex(value.shape):
        assert reached(report, "0", point) == {divmod(value[point], 15)}


def test_a_map_that_grows_at_every_op_leaves_the_report_linear():
    pad = "edge_padding_low = [0], edge_padding_high = [0], interior_padding = [1]"
    part = "start_indices = [1], limit_indices = [9], strides = [1]"

    def report_length(count):
        lines = ["func @f(%x0: tensor<8xf32>, %zero: tensor<f32>) -> tensor<8xf32>"]
        for n in range(count):
            lines.append(f"%p{n} = stablehlo.pad %x{n} %zero {{{pad}}} : tensor<15xf32>")
            lines.append(f"%x{n + 1} = stablehlo.slice %p{n} {{{part}}} : tensor<8xf32>")
        return len(analyze("\n  ".join([*lines, f"func.return %x{count}"])).dump)

    assert report_length(5000) < 13 * report_length(500)


@both_ways
def test_numbers_stay_within_64_bits(simplify):
    step = "start_indices = [0], limit_indices = [1], strides = [1000000]"
    report = chain((1,), [("slice", step, (1,))] * 1000, simplify=simplify)
    assert max(map(len, re.findall(r"\d+", report.dump))) <= 19
    assert reached(report, "0", (0,)) == {(0,)}


@both_ways
def test_dynamic_sizes_and_their_products_are_defined_symbols(simplify):
    report = one_op("stablehlo.reshape %a", "?x?x2x?xf32", "?x?x?xf32", simplify=simplify)
    assert {symbol.kind for symbol in report.symbols} == {"size", "product"}
    sizes = {"a": (3, 2, 2, 5), "y": (5, 4, 3)}
    for point in np.ndindex(sizes["y"]):
        expected = np.unravel_index(np.ravel_multi_index(point, sizes["y"]), sizes["a"])
        assert reached(report, "a", point, sizes) == {expected}


def dispatched(workload, memref="memref<2x6xf32>"):
    return analyze(f"""
        func @f(%in: {memref}, %out: memref<2x6xf32>){workload}
          %x = iree.load_input %in : tensor<2x6xf32>
          iree.store_output %x %out
          func.return
    """.replace(") {", ") -> () {"))  # fmt: skip


def test_a_workload_is_reversed_and_reshaped():
    attribute = " {{iree.executable.workload = dense<{}> : tensor<3xi32>}}".format
    report = dispatched(attribute([6, 2, 1]))
    assert entry(report, "in").maps == entry(report, "out").maps == ["(d0, d1, d2) -> (d1, d0)"]
    assert reached(dispatched(attribute([2, 2, 3])), "x", (1, 0, 2)) == {(1, 3)}
    with pytest.raises(InputError, match=r"13 items.*differs in size"):
        dispatched(attribute([13, 1, 1]))


@pytest.mark.parametrize(
    ("memref", "offsets"),
    [
        ("2x6xf32", ["(d0, d1) -> (d0 * 6 + d1)"]),
        ("2x?xf32", ["(d0, d1)[s0] -> (d0 * s0 + d1)"]),
        ("2x6xf32, strided<[1, 8], offset: 3>", ["(d0, d1) -> (d1 * 8 + d0 + 3)"]),
        ("2x6xf32, strided<[?, -1], offset: ?>", ["(d0, d1)[s0, s1] -> (d0 * s0 - d1 + s1)"]),
        ("2x6xf32, affine_map<(d0, d1)[s0] -> (d0 * 8 + s0 + d1)>",
         ["(d0, d1)[s0] -> (d0 * 8 + d1 + s0)"]),
        ("2x6xf32, affine_map<(d0, d1) -> (d0 floordiv 2, d1)>", []),
    ],
)  # fmt: skip
def test_a_strided_memref_gets_its_linear_offset(memref, offsets):
    report = dispatched("", f"memref<{memref}>")
    assert entry(report, "in").offsets == offsets
    assert bool(report.skipped) == (not offsets)


def test_several_uses_give_several_maps_each_listed_once():
    report = analyze("""
        func @f(%a: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<1x1xf32>)
          %t = stablehlo.transpose %a {permutation = [1, 0]} : tensor<2x2xf32>
          %s = stablehlo.add %a %t : tensor<2x2xf32>
          %y = stablehlo.add %a %s : tensor<2x2xf32>
          %z = stablehlo.slice %a {start_indices = [0, 0], limit_indices = [1, 1], \
              strides = [1, 1]} : tensor<1x1xf32>
          func.return %y %z
    """)
    assert entry(report, "a").maps == ["(d0, d1) -> (d0, d1)", "(d0, d1) -> (d1, d0)"]
    assert sorted(read.domain for read in entry(report, "a").reads) == [
        ["1", "1"],
        *[["2", "2"]] * 2,
    ]


def test_past_the_limit_one_map_covers_the_tensor():
    text = """
        func @f(%a: tensor<4xf32>) -> tensor<4xf32>
          %r = stablehlo.reverse %a {dimensions = [0]} : tensor<4xf32>
          %y = stablehlo.add %a %r : tensor<4xf32>
          func.return %y
    """
    assert len(entry(analyze(text, max_maps=2), "a").maps) == 2
    report = analyze(text, max_maps=1)
    assert entry(report, "a").maps == ["(d0)[s0] -> (s0)"]
    assert reached(report, "a", (0,)) == set(np.ndindex(4))


def test_maps_do_not_multiply_again_behind_a_value_that_is_past_the_limit():
    lines = ["func @f(%0: tensor<99xf32>, %z: tensor<f32>) -> tensor<99xf32>"]
    shift = "edge_padding_low = [1], edge_padding_high = [-1], interior_padding = [0]"
    for n in range(20):
        lines.append(f"%p{n} = stablehlo.pad %{n} %z {{{shift}}} : tensor<99xf32>")
        lines.append(f"%{n + 1} = stablehlo.add %{n} %p{n} : tensor<99xf32>")
    report = analyze("\n  ".join([*lines, "func.return %20"]), max_maps=4)
    assert [len(entry(report, str(n)).maps) for n in range(21)] == [1] * 17 + [4, 3, 2, 1]
    assert reached(report, "0", (50,)) == set(np.ndindex(99))


def test_each_result_of_a_reduction_needs_all_its_inputs_and_what_its_body_captures():
    report = analyze("""
        func @f(%a: tensor<2x3xf32>, %b: tensor<2x3xi32>, %z: tensor<f32>, %k: tensor<i32>) \
            -> tensor<2xi32>
          %n = stablehlo.constant {value = dense<0> : tensor<i32>} : tensor<i32>
          %v %i = stablehlo.reduce %a %b %z %n {dimensions = [1]} : tensor<2xf32>, tensor<2xi32>
            stablehlo.return %z %k
          func.return %i
    """)
    assert entry(report, "a").maps == entry(report, "b").maps == ["(d0)[s0] -> (d0, s0)"]
    assert entry(report, "k").maps == ["(d0) -> ()"]
    assert [each.reason for each in report.skipped] == ["no output needs an element of %v"]


def test_maps_cross_branches_exactly_and_loops_whole():
    report = analyze("""
        func @f(%a: tensor<4xf32>, %b: tensor<4xf32>, %p: tensor<i1>) -> tensor<4xf32>
          %c = tensor.extract %p : i1
          %junk = my.op : tensor<4xf32>
          cf.cond_br %c %a %b %junk ^exit ^loop
          ^exit(%e: tensor<4xf32>)
          %y = stablehlo.reverse %e {dimensions = [0]} : tensor<4xf32>
          func.return %y
          ^loop(%l: tensor<4xf32>, %dead: tensor<4xf32>)
          %m = stablehlo.negate %l : tensor<4xf32>
          cf.cond_br %c %m %m %dead ^exit ^loop
    """)
    assert entry(report, "a").maps == ["(d0) -> (-d0 + 3)"]
    assert entry(report, "l").maps == entry(report, "b").maps == ["(d0)[s0] -> (s0)"]
    assert entry(report, "p").maps == ["(d0) -> ()"]


def test_namesakes_in_nested_modules_are_told_apart():
    function = "  util @f(%a: tensor<f32>) -> tensor<f32>\n    util.return %a\n"
    report = analyze("".join(f'builtin.module {{sym_name = "{n}"}}\n{function}' for n in "mn"))
    assert [each.function for each in report.values] == ["m::f", "n::f"]
