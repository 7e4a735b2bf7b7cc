import random

import numpy as np
import pytest
from iree import runtime
from iree.compiler import compile_str

from quantsat.ir.dialects.elementwise import FLOAT_ARITHMETIC, INTEGER_ARITHMETIC
from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.formats import mlir
from quantsat.ir.interpreter import Interpreter, run
from tests.ir.shorthand import build
from tests.ir.tensor_programs import Program, random_shape


def evaluate(op, *typed_values):
    """The result of `%y = op`, on %a, %b... given as (type, value) pairs."""
    arguments = [f"%{name}: {type}" for name, (type, _) in zip("abc", typed_values, strict=False)]
    result = op.rpartition(" : ")[2]
    module = build(f"func @f({', '.join(arguments)}) -> {result}\n  %y = {op}\n  func.return %y")
    return run(module, "f", *(value for _, value in typed_values))[0].tolist()


def test_random_stablehlo_agrees_with_numpy():
    for seed in range(150):
        rng = random.Random(seed)
        x = np.arange(-12, 12, dtype=np.int32).reshape(random_shape(rng, 24))
        program = Program(rng, x, 0, rng.randint(1, 6))
        np.testing.assert_array_equal(run(program.module, "f", x)[0], program.value, strict=True)


def test_arithmetic_comparisons_and_gathers_agree_with_iree():
    ints, floats, bits = (f"tensor<6x{element}>" for element in ("i32", "f32", "i1"))
    ops = [f"{name} %i %{'k' if '.sh' in name else 'j'} : {ints}" for name in INTEGER_ARITHMETIC]
    ops += [
        f"{name} %x %y : {floats}"
        for name, arity in FLOAT_ARITHMETIC.items()
        if arity == 2 and name != "arith.remf"
    ]
    ops += [f"arith.cmpi %i %j {{predicate = {n} : i64}} : {bits}" for n in range(10)]
    ops += [f"arith.cmpf %x %y {{predicate = {n} : i64}} : {bits}" for n in range(16)]
    ops += [f"stablehlo.{name} %i %j : {ints}" for name in ("divide", "remainder")]
    ops.append(
        "stablehlo.gather %i %k {dimension_numbers = #stablehlo.gather<offset_dims = [0], "
        "start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 2>}"
        " : tensor<2x6xi32>"
    )
    results = ", ".join(op.rpartition(" : ")[2] for op in ops)
    lines = [
        f"func @f(%i: {ints}, %j: {ints}, %k: {ints}, %x: {floats}, %y: {floats}) -> ({results})"
    ]
    lines += [f"%{n} = {op}" for n, op in enumerate(ops)]
    module = build(
        "\n  ".join([*lines, "func.return " + " ".join(f"%{n}" for n in range(len(ops)))])
    )
    arguments = [
        *np.array([[7, -7, 7, -7, 3, 2**30], [2, 2, -2, -2, 3, 5], [0, 1, 2, 3, 9, 4]], np.int32),
        *np.array([[1, 2, 3, np.nan, 1, -5], [2, 2, 2, 1, np.nan, 0.5]], np.float32),
    ]
    compiled = compile_str(mlir.write(module), target_backends=["llvm-cpu"], input_type="stablehlo",
                           extra_args=["--iree-llvmcpu-target-cpu=generic"])  # fmt: skip
    expected = runtime.load_vm_flatbuffer(compiled, driver="local-sync").f(*arguments)
    for op, ours, theirs in zip(ops, run(module, "f", *arguments), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs.to_host(), op)


@pytest.mark.parametrize(
    ("op", "operands", "expected"),
    [
        ("arith.addi %a %a : i4", [("i4", 5)], -6),
        ("arith.addi %a %a : i1", [("i1", True)], False),
        ("arith.extui %a : i32", [("i4", -1)], 15),
        ("arith.extsi %a : i32", [("i1", True)], -1),
        ("arith.trunci %a : i1", [("i32", 2)], False),
        ("arith.bitcast %a : i32", [("f32", 1.0)], 0x3F800000),
        ("math.rsqrt %a : f32", [("f32", 4.0)], 0.5),
        ("stablehlo.convert %a : tensor<i1>", [("tensor<i32>", 2)], True),
        (
            "stablehlo.dynamic_slice %a %b {slice_sizes = [2]} : tensor<2xi32>",
            [("tensor<3xi32>", [1, 2, 3]), ("tensor<i32>", 9)],
            [2, 3],
        ),
    ],
)
def test_single_ops(op, operands, expected):
    assert evaluate(op, *operands) == expected


@pytest.mark.parametrize(
    ("type", "expected"),
    [
        ("i8:f32, 0.5:3", [[3, 5], [127, -128]]),
        ("u8<1:200>:f32, 0.5:3", [[3, 5], [200, 1]]),
        ("i8:f32:1, {0.25, 100.0:1}", [[1, 1], [127, -9]]),
        ("i4:f32:{0:1, 1:2}, {{0.25}, {500.0}}", [[1, 3], [2, -2]]),
    ],
)
def test_qcast_rounds_to_even_and_saturates(type, expected):
    op = f"quant.qcast %a : tensor<2x2x!quant.uniform<{type}>>"
    assert evaluate(op, ("tensor<2x2xf32>", [[0.25, 0.75], [1000, -1000]])) == expected


def test_dcast_and_scast():
    quantized = "!quant.uniform<u8:f32, 0.5:3>"
    assert evaluate("quant.dcast %a : f32", (quantized, 203)) == 100
    assert evaluate("quant.scast %a : i8", (quantized, 203)) == -53
    assert evaluate(f"quant.scast %a : {quantized}", ("i8", -53)) == 203


@pytest.mark.parametrize(("element", "step"), [("f32", 1), ("!quant.uniform<i8:f32, 0.5>", 2)])
def test_fxpmath_clamps_on_float_and_on_quantized_values(element, step):
    matrix, row = f"tensor<2x2x{element}>", f"tensor<2x{element}>"
    a, bias = (matrix, np.array([[1, 2], [3, -4]]) * step), (row, np.array([1, -1]) * step)
    op = f"fxpmath.real_matmul_bias %a %b %c {{clamp_min = -7.5 : f32}} : {matrix}"
    assert evaluate(op, a, a, bias) == [[8 * step, -7 * step], [-7.5 * step, 21 * step]]


COUNT_DOWN = """
    func @f(%n: index) -> index
      %zero = arith.constant {value = 0 : index} : index
      %one = arith.constant {value = 1 : index} : index
      %done = arith.cmpi %n %zero {predicate = 0} : i1
      cf.cond_br %done ^stop ^more
      ^stop
      func.return %zero
      ^more
      %less = arith.subi %n %one : index
      %rest = func.call %less {callee = @f} : index
      %sum = arith.addi %rest %n : index
      func.return %sum
"""


def test_recursion_may_go_deeper_than_pythons():
    assert run(build(COUNT_DOWN), "f", 2000) == [2001000]


def test_an_endless_program_is_stopped():
    with pytest.raises(LimitError, match="limit of steps"):
        Interpreter(build(COUNT_DOWN), steps_left=500).call("f", -1)


def test_structured_control_flow_and_externals():
    module = build("""
        func @f(%start: index, %end: index) -> index
          %total = scf.for %start %end %start %start : index
            ^entry(%i: index, %sum: index)
            %odd = my.is_odd %i : i1
            %next = scf.if %odd : index
              %more = arith.addi %sum %i : index
              scf.yield %more
              ---
              scf.yield %sum
            scf.yield %next
          func.return %total
    """)
    assert Interpreter(module, {"my.is_odd": lambda n: n % 2}).call("f", 1, 6) == [10]
    with pytest.raises(InputError, match=r"'my\.is_odd' is not an op that the interpreter knows"):
        run(module, "f", 1, 6)


def test_reading_out_of_bounds_is_an_error():
    with pytest.raises(InputError, match="outside the shape"):
        evaluate("tensor.extract %a %b : f32", ("tensor<2xf32>", [1, 2]), ("index", -1))
