// A matrix product with constant weights, and the ranges that calibration saw.
"func.func"() <{sym_name = "layer", function_type = (tensor<1x3xf32>) -> tensor<1x2xf32>}> ({
^entry(%x: tensor<1x3xf32>):
  %input = "quant.stats"(%x) {layerStats = dense<[-6.123, 3.45]> : tensor<2xf32>} : (tensor<1x3xf32>) -> tensor<1x3xf32>
  %weights = "arith.constant"() <{value = dense<[[-0.797852993, 0.25], [0.5, -0.125], [0.03, 0.800239]]> : tensor<3x2xf32>}> : () -> tensor<3x2xf32>
  %product = "fxpmath.real_matmul"(%input, %weights) : (tensor<1x3xf32>, tensor<3x2xf32>) -> tensor<1x2xf32>
  %output = "quant.stats"(%product) {layerStats = dense<[-8.0, 6.5]> : tensor<2xf32>} : (tensor<1x2xf32>) -> tensor<1x2xf32>
  "func.return"(%output) : (tensor<1x2xf32>) -> ()
}) : () -> ()
