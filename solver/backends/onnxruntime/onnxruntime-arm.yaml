version: 1
name: onnxruntime-arm
description: ONNX Runtime on ARM, with signed activations. On x86 without VNNI, these saturate.
extends: onnxruntime-vnni
timed_on: [aarch64]

formats:
  s8: {bits: 8}

rules:
  - ops: [onnx.Conv]
    kernels:
      - {name: static8, operands: [s8, w8, bias], results: [s8]}
      - {name: dequantized, operands: [float, w8, float], last_resort: true}

  - ops: [onnx.MatMul, onnx.Gemm]
    requires: {alpha: 1, beta: 1, transA: 0}
    kernels:
      - {name: static8, operands: [s8, w8, bias]}
      - {name: dynamic8, operands: [u8-dynamic, w8, float]}
      - {name: smoothed8, operands: [u8-smoothed, w8, float]}
      - {name: blocks8, operands: [s8-dynamic-blocks, w8-blocks, float]}
      - {name: blocks4, operands: [s8-dynamic-blocks, w4-blocks, float]}
      - {name: blocks2-64, operands: [s8-dynamic-blocks, w2-64, float]}
      - {name: blocks2-128, operands: [s8-dynamic-blocks, w2-128, float]}
      - {name: blocks4-32, operands: [s8-dynamic-blocks, w4-32, float]}
      - {name: blocks4-64, operands: [s8-dynamic-blocks, w4-64, float]}
      - {name: blocks4-128, operands: [s8-dynamic-blocks, w4-128, float]}
      - {name: blocks6-64, operands: [s8-dynamic-blocks, w6-64, float]}
      - {name: blocks6-128, operands: [s8-dynamic-blocks, w6-128, float]}
      - {name: blocks8-64, operands: [s8-dynamic-blocks, w8-64, float]}
      - {name: blocks8-128, operands: [s8-dynamic-blocks, w8-128, float]}

  - ops:
      - onnx.Add
      - onnx.AveragePool
      - onnx.Concat
      - onnx.GlobalAveragePool
      - onnx.LeakyRelu
      - onnx.Mul
      - onnx.Sigmoid
    kernels:
      - {name: static8, operands: [s8], results: [s8]}

  - ops: [onnx.Relu, onnx.Clip]
    coupled: true
    exact: true
    kernels: &first_operand
      - {name: static8, operands: [s8, float], results: [s8]}

  - ops:
      - onnx.DepthToSpace
      - onnx.Flatten
      - onnx.MaxPool
      - onnx.Reshape
      - onnx.Slice
      - onnx.Split
      - onnx.Squeeze
      - onnx.Transpose
      - onnx.Unsqueeze
    coupled: true
    exact: true
    rewrite: direct-storage
    kernels: *first_operand

  - ops: [onnx.Resize]
    requires: {mode: nearest, coordinate_transformation_mode: asymmetric}
    coupled: true
    exact: true
    rewrite: direct-storage
    kernels: *first_operand

latency:
  convert:
    s8: {call: 250, outputs: 0.11, image: 0.4, pooled: 6.5}
