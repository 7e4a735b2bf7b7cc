version: 1
name: litert-int8
description: LiteRT's integer-only 8-bit kernels, as .tflite, QDQ ONNX or typed IR.
backend: [onnxruntime, litert]
float_ops: forbidden

formats:
  activation: {bits: 8}
  probability: {bits: 8, scale: 0.00390625, zero_point: -128}
  unit: {bits: 8, scale: 0.0078125}
  log-probability: {bits: 8, scale: 0.0625, zero_point: 127}
  w8: {bits: 8, limit: 127, weights: true, granularity: channel}
  # Converters make FULLY_CONNECTED of an ONNX product, and not all keep scales by channel.
  w8-tensor: {bits: 8, limit: 127, weights: true}
  bias: {bits: 32, scale_from: operands}

rules:
  - ops: [onnx.Conv, tfl.conv_2d, tfl.depthwise_conv_2d, tfl.fully_connected]
    kernels:
      - {name: integer, operands: [activation, w8, bias], results: [activation]}

  - ops: [onnx.MatMul, onnx.Gemm, fxpmath.real_matmul, fxpmath.real_matmul_bias]
    requires: {alpha: 1, beta: 1, transA: 0}
    kernels:
      - {name: integer, operands: [activation, w8-tensor, bias], results: [activation]}

  - ops:
      - onnx.Add
      - onnx.Gelu
      - onnx.GlobalAveragePool
      - onnx.HardSigmoid
      - onnx.HardSwish
      - onnx.LeakyRelu
      - onnx.Mul
      - onnx.ReduceMean
      - onnx.ReduceSum
      - onnx.Sub
      - fxpmath.real_add_ew
      - fxpmath.real_mul_ew
      - fxpmath.real_sub_ew
      - tfl.abs
      - tfl.add
      - tfl.batch_matmul
      - tfl.exp
      - tfl.gelu
      - tfl.hard_swish
      - tfl.leaky_relu
      - tfl.mean
      - tfl.mul
      - tfl.prelu
      - tfl.rsqrt
      - tfl.squared_difference
      - tfl.sub
      - tfl.sum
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
      - tfl.broadcast_to
      - tfl.concatenation
      - tfl.depth_to_space
      - tfl.expand_dims
      - tfl.gather
      - tfl.gather_nd
      - tfl.max_pool_2d
      - tfl.maximum
      - tfl.minimum
      - tfl.mirror_pad
      - tfl.pack
      - tfl.pad
      - tfl.padv2
      - tfl.reduce_max
      - tfl.reduce_min
      - tfl.relu
      - tfl.relu6
      - tfl.relu_0_to_1
      - tfl.relu_n1_to_1
      - tfl.reshape
      - tfl.resize_nearest_neighbor
      - tfl.select
      - tfl.select_v2
      - tfl.slice
      - tfl.space_to_depth
      - tfl.split
      - tfl.split_v
      - tfl.squeeze
      - tfl.strided_slice
      - tfl.tile
      - tfl.transpose
      - tfl.unpack
    coupled: true
    exact: true
    kernels: *throughout

  - ops: [onnx.Relu, onnx.Clip, onnx.Pad]
    coupled: true
    exact: true
    kernels: &first_operand
      - {name: integer, operands: [activation, float], results: [activation]}

  - ops: [onnx.AveragePool, onnx.Resize, tfl.average_pool_2d, tfl.resize_bilinear]
    coupled: true
    kernels: *first_operand

  - ops: [onnx.Sigmoid, onnx.Softmax, tfl.logistic, tfl.softmax]
    kernels:
      - {name: integer, operands: [activation], results: [probability]}

  - ops: [onnx.Tanh, onnx.LpNormalization, tfl.tanh, tfl.l2_normalization]
    requires: {p: 2}
    kernels:
      - {name: integer, operands: [activation], results: [unit]}

  - ops: [onnx.LogSoftmax, tfl.log_softmax]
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
      - tfl.arg_max
      - tfl.arg_min
      - tfl.equal
      - tfl.greater
      - tfl.greater_equal
      - tfl.less
      - tfl.less_equal
      - tfl.not_equal
      - tfl.shape
    kernels:
      - {name: integer, operands: [activation]}
