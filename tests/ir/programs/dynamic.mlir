func.func @main(%x: tensor<?x8xf32>, %w: tensor<8x4xf32>) -> (tensor<?xf32>, tensor<16x4xf32>) {
  %one = stablehlo.constant dense<1.0> : tensor<f32>
  %powers = stablehlo.exponential %x : tensor<?x8xf32>
  %sums = stablehlo.reduce(%powers init: %one) applies stablehlo.add across dimensions = [1]
      : (tensor<?x8xf32>, tensor<f32>) -> tensor<?xf32>
  %negated = stablehlo.negate %w : tensor<8x4xf32>
  %both = stablehlo.concatenate %w, %negated, dim = 0
      : (tensor<8x4xf32>, tensor<8x4xf32>) -> tensor<16x4xf32>
  return %sums, %both : tensor<?xf32>, tensor<16x4xf32>
}
