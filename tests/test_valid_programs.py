"""Programs that MLIR's verifier accepts go through every pass, however unusual they are."""

import pytest

import quantsat
from quantsat.app.passes import PASSES
from quantsat.ir.formats import mlir
from tests.iree import iree_opt

PROGRAMS = {
    "a return that ends a region": """
        func.func @f(%x: f16) -> f32 {
          %y = util.hoistable_conversion "up" inverts("down") (%a = %x) : (f16) -> f32 {
            %b = arith.extf %a : f16 to f32
            util.return %b : f32
          }
          return %y : f32
        }""",
    "constants whose elements are not there": """
        func.func @f() -> tensor<2xf32> {
          %a = arith.constant dense_resource<elsewhere> : tensor<2xf32>
          %b = stablehlo.constant dense_resource<__elided__> : tensor<2xf32>
          %y = stablehlo.add %a, %b : tensor<2xf32>
          return %y : tensor<2xf32>
        }""",
    "another dialect's terminator": """
        func.func @f(%x: tensor<f32>) -> tensor<f32> { stablehlo.return %x : tensor<f32> }""",
    "an unknown terminator with a result": """
        func.func @f() { %y = "my.exit"() : () -> i32 }""",
    "unranked tensors": """
        func.func @f(%x: tensor<*xf32>, %y: tensor<*xf32>) -> tensor<*xf32> {
          %z = math.powf %x, %y : tensor<*xf32>
          return %z : tensor<*xf32>
        }""",
    "a function that is both a value and named by an unknown op": """
        func.func private @g(f32)
        func.func @f() -> ((f32) -> ()) {
          "my.export"() {function = @g} : () -> ()
          %g = func.constant @g : (f32) -> ()
          return %g : (f32) -> ()
        }""",
    "scalable vectors": """
        func.func @f(%x: vector<[4]xf32>) -> vector<[4]xf32> {
          %c = arith.constant dense<1.0> : vector<[4]xf32>
          %less = arith.cmpf olt, %x, %c : vector<[4]xf32>
          %y = arith.select %less, %x, %c : vector<[4]xi1>, vector<[4]xf32>
          return %y : vector<[4]xf32>
        }""",
    "a quantized type that is not uniform": """
        func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
          %q = quant.qcast %x : tensor<4xf32> to tensor<4x!quant.any<i8:f32>>
          %y = quant.dcast %q : tensor<4x!quant.any<i8:f32>> to tensor<4xf32>
          return %y : tensor<4xf32>
        }""",
    "integers wider than numpy's": """
        func.func @f() -> tensor<2xi128> {
          %c = arith.constant dense<[1, 2]> : tensor<2xi128>
          %y = arith.addi %c, %c : tensor<2xi128>
          return %y : tensor<2xi128>
        }""",
}


@pytest.mark.parametrize("text", PROGRAMS.values(), ids=PROGRAMS)
def test_no_pass_refuses_a_valid_program(text):
    generic = iree_opt(text, "--mlir-print-op-generic")
    outputs = []
    for name in PASSES:
        quantsat.run_pass(module := mlir.read(generic), name)
        outputs.append(mlir.write(module))
    printed = iree_opt("// -----\n".join(outputs), "--split-input-file")
    assert printed.count("func.func @f(") == len(PASSES)
