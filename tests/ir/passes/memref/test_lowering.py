"""The output goes on through bufferization, and still computes the same."""

from functools import partial

import numpy as np
import pytest

from quantsat.ir.formats import mlir
from quantsat.ir.interpreter import run
from quantsat.ir.passes.memref import PASS
from quantsat.ir.types import TensorType
from quantsat.ir.verify import verify
from tests.ir import jax_programs
from tests.ir.passes.memref import native
from tests.ir.shorthand import apply
from tests.iree import iree_opt

GENERIC = "--mlir-print-op-generic"

# Each @f takes two tensors, which are given in one buffer. Done in place, each would go wrong.
HAZARDS = {
    "arguments that share a buffer": """
        func.func @f(%a: !t, %b: !t) -> (!t, !t) {
          CONSTANTS
          %y = tensor.insert %seven into %a[%zero] : !t
          %z = tensor.insert %nine into %b[%one] : !t
          return %y, %z : !t, !t
        }""",
    "an argument that is used in place": """
        func.func @f(%a: !t, %b: !t) -> (!t, !t) {
          CONSTANTS
          %y = tensor.insert %seven into %a[%zero] : !t
          return %y, %b : !t, !t
        }""",
    "a box that outlives its tensor": """
        func.func private @id(%x: !t) -> !t { return %x : !t }
        func.func @f(%a: !t, %b: !t) -> (!t, !t) {
          CONSTANTS
          %t = tensor.insert %seven into %a[%zero] : !t
          %kept = call @id(%t) : (!t) -> !t
          %u = tensor.insert %nine into %t[%zero] : !t
          return %kept, %u : !t, !t
        }""",
    "results that share a buffer": """
        func.func private @twice(%x: !t) -> (!t, !t) { return %x, %x : !t, !t }
        func.func @f(%a: !t, %b: !t) -> (!t, !t) {
          CONSTANTS
          %p, %q = call @twice(%a) : (!t) -> (!t, !t)
          %y = tensor.insert %seven into %p[%zero] : !t
          %z = tensor.insert %nine into %q[%one] : !t
          return %y, %z : !t, !t
        }""",
    "a loop that keeps the round before": """
        func.func @f(%a: !t, %b: !t) -> (!t, !t) {
          CONSTANTS
          cf.br ^loop(%zero, %a, %b : index, !t, !t)
        ^loop(%i: index, %now: !t, %before: !t):
          %next = tensor.insert %seven into %now[%i] : !t
          %j = arith.addi %i, %one : index
          %more = arith.cmpi ult, %i, %one : index
          cf.cond_br %more, ^loop(%j, %next, %now : index, !t, !t), ^exit
        ^exit:
          return %next, %before : !t, !t
        }""",
    "an unranked tensor": """
        func.func private @id(%x: tensor<*xi32>) -> tensor<*xi32> { return %x : tensor<*xi32> }
        func.func @f(%a: !t, %b: !t) -> (!t, !t) {
          CONSTANTS
          %u = tensor.cast %a : !t to tensor<*xi32>
          %v = call @id(%u) : (tensor<*xi32>) -> tensor<*xi32>
          %w = tensor.cast %v : tensor<*xi32> to !t
          %y = tensor.insert %seven into %w[%zero] : !t
          return %y, %b : !t, !t
        }""",
}
CONSTANTS = """
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %seven = arith.constant 7 : i32
    %nine = arith.constant 9 : i32
"""
each_hazard = pytest.mark.parametrize("text", HAZARDS.values(), ids=HAZARDS)


def read(text):
    verify(module := mlir.read(text))
    return module


def bufferized(module):
    lowered = iree_opt(mlir.write(module), "--one-shot-bufferize", "--canonicalize", GENERIC)
    assert "tensor" not in lowered
    return read(lowered)


def assert_same_on_one_buffer(text, type, lower):
    module = read(text.replace("!t", type).replace("CONSTANTS", CONSTANTS))
    buffer = np.array([1, 2, 3], np.int32)
    expected = [each.tolist() for each in run(module, "f", buffer, buffer)]
    apply(PASS, module)
    assert [each.tolist() for each in lower(module)(buffer, buffer)] == expected
    assert buffer.tolist() == [1, 2, 3]


@each_hazard
@pytest.mark.parametrize("type", ["tensor<3xi32>", "tensor<?xi32>"])
def test_bufferized_programs_keep_their_meaning(text, type):
    assert_same_on_one_buffer(text, type, lambda module: partial(run, bufferized(module), "f"))


@pytest.mark.slow
@each_hazard
def test_so_does_their_machine_code(text, tmp_path):
    assert_same_on_one_buffer(text, "tensor<?xi32>", lambda m: native.load(m, "f", tmp_path))


@pytest.mark.parametrize("type", ["i32", "tensor<i32>"])
def test_an_argument_keeps_its_value_if_its_buffer_is_also_one_to_write_to(type):
    module = read(f"""
        func.func @f(%x: {type}, %m: memref<i32>) -> {type} {{
          %seven = arith.constant 7 : i32
          memref.store %seven, %m[] : memref<i32>
          return %x : {type}
        }}""")
    apply(PASS, module)
    buffer = np.array(1, np.int32)
    assert (*run(bufferized(module), "f", buffer, buffer), buffer) == (1, 7)


@pytest.mark.parametrize(
    ("arguments", "body", "copies"),
    [
        ("", "", 0),
        (", %unused: !t, %scalar: f32", '"my.use"(%scalar) : (f32) -> ()', 0),
        (", %b: !t", '"my.use"(%b) : (!t) -> ()', 2),
        (", %m: memref<2xf32>", '"my.write"(%m) : (memref<2xf32>) -> ()', 1),
        ("", "%c = arith.constant dense<1.0> : !t  call @g(%c) : (!t) -> ()", 1),
        ("", "call @g(%y) : (!t) -> ()", 2),
    ],
)
def test_a_tensor_is_copied_unless_it_is_known_to_share_no_memory(arguments, body, copies):
    text = f"""
        func.func private @g(!t)
        func.func @f(%a: !t{arguments}) -> !t {{
          %y = arith.negf %a : !t
          {body}
          return %y : !t
        }}"""
    assert apply(PASS, read(text.replace("!t", "tensor<2xf32>"))).copied == copies


def as_linalg(module, keeps_calls):
    for function in module.functions() if keeps_calls else ():
        function.properties["no_inline"] = "unit"
    text = iree_opt(mlir.write(module), "--iree-stablehlo-input-transformation-pipeline", GENERIC)
    return read(text)


def converted(name, keeps_calls):
    module = read(jax_programs.exported(name))
    apply(PASS, module)
    return as_linalg(module, keeps_calls)


@pytest.mark.parametrize("name", jax_programs.NAMES)
def test_what_jax_exports_bufferizes(name):
    apply(PASS, at_input_stage := read(jax_programs.at_input_stage(name)))
    for module in converted(name, keeps_calls=True), at_input_stage:
        lowered = read(iree_opt(mlir.write(module), native.BUFFERIZE, "--cse", GENERIC))
        results = [result for op in lowered.walk() for result in op.results]
        assert results and not any(isinstance(each.type, TensorType) for each in results)


@pytest.mark.slow
@pytest.mark.parametrize("keeps_calls", [True, False])
@pytest.mark.parametrize("name", jax_programs.NAMES)
def test_and_gives_the_numbers_that_iree_does(name, keeps_calls, tmp_path):
    call, arguments = jax_programs.compiled(name)
    results = native.load(converted(name, keeps_calls), "main", tmp_path)(*arguments)
    for found, expected in zip(results, call(*arguments), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
