func.func @main(%x: tensor<4x8xf32>, %w: tensor<8x4xf32>) -> (tensor<4x4xf32>, tensor<8x8xf32>) {
  %bias = stablehlo.constant dense<[0.5, -1.0, 2.0, 0.25]> : tensor<4xf32>
  %three = stablehlo.constant dense<3.0> : tensor<4x4xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %product = stablehlo.dot %x, %w : (tensor<4x8xf32>, tensor<8x4xf32>) -> tensor<4x4xf32>
  %biases = stablehlo.broadcast_in_dim %bias, dims = [1] : (tensor<4xf32>) -> tensor<4x4xf32>
  %sum = stablehlo.add %product, %biases : tensor<4x4xf32>
  %scaled = stablehlo.divide %sum, %three : tensor<4x4xf32>
  %y = stablehlo.tanh %scaled : tensor<4x4xf32>
  %padded = stablehlo.pad %x, %zero, low = [1, 0], high = [3, 0], interior = [0, 0]
      : (tensor<4x8xf32>, tensor<f32>) -> tensor<8x8xf32>
  return %y, %padded : tensor<4x4xf32>, tensor<8x8xf32>
}
