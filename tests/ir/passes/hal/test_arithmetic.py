import pytest

from quantsat.ir.formats import mlir
from tests.ir.passes.hal.checks import becomes, canonicalize, function, stays


def test_unused_pure_ops_go_with_what_only_they_used():
    report = becomes(
        """
        %sum = arith.muli %i, %j : index
        %part = hal.buffer.subspan %a, %sum, 4 : !hal.buffer
        """,
        "",
    )
    assert report.rewrites == {"remove_dead_op": 3}


@pytest.mark.parametrize(
    "line",
    [
        "%r = test.unknown %i : index",
        "%r = hal.allocator.allocate %allocator, %i : !hal.buffer",
        "%r = hal.tensor.import %view, %i, %fence : tensor<?xi8>",
        '%r = quant.coupled_ref %tensor {coupledKey = "k"} : tensor<?xi8>',
    ],
)
def test_unused_ops_that_may_have_effects_stay(line):
    stays(line)


@pytest.mark.parametrize(
    ("type", "left", "right", "total"),
    [
        ("i32", "2 : i32", "0x10 : i32", "18 : i32"),
        ("i8", "100 : i8", "100 : i8", "-56 : i8"),
        ("i8", "255 : i8", "2 : i8", "1 : i8"),
        ("i1", "true", "1 : i1", "false"),
        ("i64", f"{2**63 - 1} : i64", "1 : i64", f"{-(2**63)} : i64"),
        ("tensor<2xi4>", "dense<[1, 7]> : {}", "dense<1> : {}", "dense<[2, -8]> : {}"),
        (
            "tensor<2xi1>",
            "dense<[true, false]> : {}",
            "dense<true> : {}",
            "dense<[false, true]> : {}",
        ),
        ("tensor<99999999999xi8>", "dense<1> : {}", "dense<2> : {}", "dense<3> : {}"),
    ],
)
def test_sums_of_constants_fold_and_wrap(type, left, right, total):
    becomes(
        f"""
        %x = arith.constant {{value = {left.format(type)}}} : {type}
        %y = arith.constant {{value = {right.format(type)}}} : {type}
        %sum = arith.addi %x, %y : {type}
        test.use %sum
        """,
        f"""
        %sum = arith.constant {{value = {total.format(type)}}} : {type}
        test.use %sum
        """,
    )


def test_a_large_sum_stays_an_op():
    value = f"dense<{list(range(2000))}> : tensor<2000xi32>"
    stays(
        f"""
        %x = arith.constant {{value = {value}}} : tensor<2000xi32>
        %sum = arith.addi %x, %x : tensor<2000xi32>
        test.use %sum
        """,
        "more than 1,024 elements",
    )


@pytest.mark.parametrize("operands", ["%i, 0", "0, %i"])
def test_adding_zero_folds(operands):
    becomes(f"%sum = arith.addi {operands} : index\ntest.use %sum", "test.use %i")


def test_adding_a_tensor_of_zeros_folds():
    body = """
        %x = test.source : tensor<2xi32>
        %zero = stablehlo.constant {value = dense<0> : tensor<2xi32>} : tensor<2xi32>
        %sum = arith.addi %x, %zero : tensor<2xi32>
        test.use %sum
    """
    becomes(body, "%x = test.source : tensor<2xi32>\ntest.use %x")
    stays(body.replace("dense<0>", "dense<[0, 10]>"))


def test_adding_another_number_stays():
    stays("%sum = arith.addi %i, 1 : index\ntest.use %sum")


@pytest.mark.parametrize(
    ("type", "first", "second"),
    [("i8", "-1", "255"), ("f32", "1.0", "1.000000e+00"), ("tensor<2xf32>", *["dense<2.0>"] * 2)],
)
def test_equal_constants_are_shared(type, first, second):
    constant = f"%x = arith.constant {{value = {first} : {type}}} : {type}\n"
    becomes(
        f"{constant}%y = arith.constant {{value = {second} : {type}}} : {type}\ntest.use %x, %y",
        f"{constant}test.use %x, %x",
    )


@pytest.mark.parametrize(
    "other",
    ["{value = -0.0 : f32} : f32", "{value = 0.0 : f64} : f64", "{value = 0.0 : f32, tag} : f32"],
)
def test_constants_that_differ_stay(other):
    stays(
        f"""
        %x = arith.constant {{value = 0.0 : f32}} : f32
        %y = arith.constant {other}
        test.use %x, %y
        """
    )


def test_a_constant_shared_between_branches_moves_above_them():
    becomes(
        """
        cf.cond_br %flag ^left ^right
        ^left
        %x = arith.constant {value = 7 : i32} : i32
        test.use %x
        cf.br ^right
        ^right
        %y = arith.constant {value = 7 : i32} : i32
        test.use %y
        """,
        """
        %x = arith.constant {value = 7 : i32} : i32
        cf.cond_br %flag ^left ^right
        ^left
        test.use %x
        cf.br ^right
        ^right
        test.use %x
        """,
    )


@pytest.mark.parametrize("holder", ["test.unknown", "flow.dispatch.region"])
def test_constants_are_not_shared_into_a_region_that_may_be_isolated(holder):
    stays(
        f"""
        %x = arith.constant {{value = 7 : i32}} : i32
        {holder} %x
          %y = arith.constant {{value = 7 : i32}} : i32
          test.use %y
        """
    )


def test_kept_values_keep_their_ids_and_ops_their_attributes():
    module = function(
        """
        %part = hal.buffer.subspan %a, 4, 8 : !hal.buffer
        %owner = hal.buffer.allocator %part {note = "mine"} : !hal.allocator
        test.use %owner
        """
    )
    canonicalize(module)
    assert '%owner = "hal.buffer.allocator"(%a) {note = "mine"}' in mlir.write(module)


def test_a_long_chain_folds_without_recursion():
    chain = "".join(f"%s{n + 1} = arith.addi %s{n}, 1 : index\n" for n in range(5000))
    becomes(f"%s0 = arith.addi 1, 1 : index\n{chain}test.use %s5000", "test.use 5002")
