func.func @main(%x: tensor<4x8xf32>, %w: tensor<8x4xf32>) -> tensor<4x8xf32> {
  %start = stablehlo.constant dense<0> : tensor<i32>
  %result:2 = stablehlo.while(%count = %start, %y = %x) : tensor<i32>, tensor<4x8xf32>
  cond {
    %limit = stablehlo.constant dense<3> : tensor<i32>
    %more = stablehlo.compare LT, %count, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %half = stablehlo.constant dense<0.5> : tensor<4x8xf32>
    %next = stablehlo.add %count, %one : tensor<i32>
    %turned = stablehlo.transpose %w, dims = [1, 0] : (tensor<8x4xf32>) -> tensor<4x8xf32>
    %halved = stablehlo.multiply %y, %half : tensor<4x8xf32>
    %sum = stablehlo.add %halved, %turned : tensor<4x8xf32>
    stablehlo.return %next, %sum : tensor<i32>, tensor<4x8xf32>
  }
  return %result#1 : tensor<4x8xf32>
}
