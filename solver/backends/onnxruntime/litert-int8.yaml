version: 1
name: litert-int8
description: LiteRT's integer-only 8-bit rules, written as QDQ ONNX or typed IR.
float_ops: forbidden

formats:
  activation: {bits: 8}
  probability: {bits: 8, scale: 0.00390625, zero_point: -128}
  unit: {bits: 8, scale: 0.0078125}
  log-probability: {bits: 8, scale: 0.0625, zero_point: 127}
  w8: {bits: 8, limit: 127, weights: true, granularity: channel}
  # The specification can be read either way for FULLY_CONNECTED. One scale suits both readings.
  w8-tensor: {bits: 8, limit: 127, weights: true}
  bias: {bits: 32, scale_from: operands}

rules:
  - ops: [onnx.Conv]
    kernels:
      - {name: integer, operands: [activation, w8, bias], results: [activation]}

  - ops: [onnx.MatMul, onnx.Gemm, fxpmath.real_matmul, fxpmath.real_matmul_bias]
    requires: {alpha: 1, beta: 1, transA: 0}
    kernels:
      - {name: integer, operands: [activation, w8-tensor, bias], results: [activation]}

  - ops:
      - onnx.Add
      - onnx.GlobalAveragePool
      - onnx.HardSwish
      - onnx.LeakyRelu
      - onnx.Mul
      - onnx.ReduceMean
      - onnx.ReduceSum
      - onnx.Sub
      - fxpmath.real_add_ew
      - fxpmath.real_mul_ew
      - fxpmath.real_sub_ew
    kernels: &throughout
      - {name: integer, operands: [activation], results: [activation]}

  - ops:
      - onnx.Concat
      - onnx.Flatten
      - onnx.Gather
      - onnx.Max
      - onnx.MaxPool
      - onnx.Min
      - onnx.Reshape
      - onnx.Slice
      - onnx.SpaceToDepth
      - onnx.Split
      - onnx.Squeeze
      - onnx.Transpose
      - onnx.Unsqueeze
      - quant.coupled_ref
      - quant.stats
      - quant.stats_ref
      - stablehlo.concatenate
      - stablehlo.gather
      - stablehlo.reshape
      - stablehlo.slice
      - stablehlo.transpose
    coupled: true
    exact: true
    kernels: *throughout

  - ops: [onnx.Relu, onnx.Clip, onnx.Pad]
    coupled: true
    exact: true
    kernels: &first_operand
      - {name: integer, operands: [activation, float], results: [activation]}

  - ops: [onnx.AveragePool, onnx.Resize]
    coupled: true
    kernels: *first_operand

  - ops: [onnx.Sigmoid, onnx.Softmax]
    kernels:
      - {name: integer, operands: [activation], results: [probability]}

  - ops: [onnx.Tanh, onnx.LpNormalization]
    requires: {p: 2}
    kernels:
      - {name: integer, operands: [activation], results: [unit]}

  - ops: [onnx.LogSoftmax]
    kernels:
      - {name: integer, operands: [activation], results: [log-probability]}

  - ops:
      - onnx.ArgMax
      - onnx.Equal
      - onnx.Greater
      - onnx.GreaterOrEqual
      - onnx.Less
      - onnx.LessOrEqual
      - onnx.Shape
    kernels:
      - {name: integer, operands: [activation]}
