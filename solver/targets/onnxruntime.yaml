version: 1
name: onnxruntime
description: ONNX Runtime's CPU provider, with right results on any CPU.
folds_constants: true
timed_on: [x86_64, aarch64]

formats:
  u8: {bits: 8, signed: false}
  u8-dynamic: {bits: 8, signed: false, scale_from: runtime}
  u8-smoothed: {bits: 8, signed: false, scale_from: runtime, smoothed: true}
  s8-dynamic-blocks: {bits: 8, symmetric: true, scale_from: runtime-blocks}
  bias: {bits: 32, scale_from: operands}

  f16: {bits: 16, encoding: float, weights: true}
  w8: {bits: 8, limit: 127, weights: true, granularity: channel}
  # Without VNNI, x86 adds two u8 x s8 products in 16 bits. 2 x 255 x 64 is the most that fits.
  w7: {bits: 8, limit: 64, weights: true, granularity: channel}
  w6: {bits: 6, weights: true, granularity: channel}
  w5: {bits: 5, weights: true, granularity: channel}
  w4: {bits: 4, weights: true, granularity: channel}
  w3: {bits: 3, weights: true, granularity: channel}
  w8-blocks: {bits: 8, limit: 127, weights: true, granularity: block, block_size: 128}
  w4-blocks: {bits: 4, weights: true, granularity: block, block_size: 64}

rules:
  - ops: [onnx.Conv]
    kernels:
      - {name: static8, operands: [u8, w7, bias], results: [u8]}

  - ops: [onnx.MatMul, onnx.Gemm]
    requires: {alpha: 1, beta: 1, transA: 0}
    kernels:
      - {name: static8, operands: [u8, w7, bias]}
      - {name: dynamic8, operands: [u8-dynamic, w7, float]}
      - {name: smoothed8, operands: [u8-smoothed, w7, float]}
      - {name: blocks8, operands: [s8-dynamic-blocks, w8-blocks, float]}
      - {name: blocks4, operands: [s8-dynamic-blocks, w4-blocks, float]}

  - ops: [onnx.Gather]
    requires: {axis: 0}
    kernels:
      - {name: table, operands: [w8]}

  - ops:
      - onnx.Add
      - onnx.AveragePool
      - onnx.Concat
      - onnx.GlobalAveragePool
      - onnx.LeakyRelu
      - onnx.Mul
      - onnx.Sigmoid
    kernels:
      - {name: static8, operands: [u8], results: [u8]}

  - ops: [onnx.Relu, onnx.Clip]
    coupled: true
    exact: true
    kernels: &first_operand
      - {name: static8, operands: [u8, float], results: [u8]}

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
  onnx.Conv:
    float: {call: 2000, macs: 0.0083, depthwise_macs: 0.03, outputs: 0.1, weights: 0.05}
    static8: {call: 3000, macs: 0.002, depthwise_macs: 0.02, patches: 0.03, outputs: 0.1, weights: 0.02}
  onnx.MatMul: &dense
    float: {call: 1000, macs: 0.0088, weights: 0.08}
    static8: {call: 1500, macs: 0.0021, outputs: 0.1, weights: 0.02}
    dynamic8: {call: 1500, macs: 0.0021, outputs: 0.1, weights: 0.02}
    smoothed8: {call: 1500, macs: 0.0021, outputs: 0.1, weights: 0.02}
    blocks8: {call: 1500, macs: 0.0055, inputs: 0.3, weights: 0.03}
    blocks4: {call: 1500, macs: 0.007, inputs: 0.3, weights: 0.03}
  onnx.Gemm: *dense
  onnx.Relu: &fused
    float: {}
    static8: {}
  onnx.Clip: *fused
  "*":
    float: {call: 700, macs: 0.0088, outputs: 0.15}
    static8: {call: 700, outputs: 0.1}
    table: {call: 2000, outputs: 0.2}
  convert:
    u8: {call: 700, outputs: 0.1, image: 0.3}
    u8-dynamic: {call: 700, outputs: 0.15}
    u8-smoothed: {call: 1500, outputs: 0.3}
    s8-dynamic-blocks: {}
    float: {call: 700, outputs: 0.1, image: 0.3}
