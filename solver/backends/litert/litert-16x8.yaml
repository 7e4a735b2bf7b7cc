version: 1
name: litert-16x8
description: LiteRT's 16-bit activations with 8-bit weights. Ops with no such kernel stay float.
extends: litert-int8
float_ops: last-resort

formats:
  activation: {bits: 16, symmetric: true}
  probability: {bits: 16, symmetric: true, scale: 0.000030517578125}
  unit: {bits: 16, symmetric: true, scale: 0.000030517578125}
  log-probability: {bits: 16, symmetric: true}
  slope: {bits: 8}
  # Neither ONNX nor typed IR holds this. There a bias stays within 32 bits, and a weight's scale
  # is widened where that takes it.
  wide-bias: {bits: 64, scale_from: operands}

rules:
  - ops: [tfl.conv_2d, tfl.depthwise_conv_2d, tfl.fully_connected]
    kernels:
      - {name: integer, operands: [activation, w8, wide-bias], results: [activation]}

  - ops: [tfl.prelu]
    kernels:
      - {name: integer, operands: [activation, slope], results: [activation]}

  # At 16 bits, these compare the stored integers.
  - ops:
      - onnx.Equal
      - onnx.Greater
      - onnx.GreaterOrEqual
      - onnx.Less
      - onnx.LessOrEqual
      - tfl.equal
      - tfl.greater
      - tfl.greater_equal
      - tfl.less
      - tfl.less_equal
      - tfl.not_equal
    coupled: true
    kernels:
      - {name: integer, operands: [activation]}

  # LiteRT has these for 8 bits only. In a .tflite model, most are spelled out in other ops.
  - ops:
      - onnx.ArgMax
      - onnx.HardSwish
      - onnx.LogSoftmax
      - onnx.LpNormalization
      - onnx.SpaceToDepth
      - tfl.arg_max
      - tfl.arg_min
      - tfl.depth_to_space
      - tfl.hard_swish
      - tfl.l2_normalization
      - tfl.log_softmax
      - tfl.relu_0_to_1
      - tfl.relu_n1_to_1
      - tfl.space_to_depth
      - tfl.squared_difference
    kernels: []
