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

  # A decoding step reads every weight once for one token, so they stay compressed in memory.
  w2-64: &decoding {bits: 2, block_size: 64, weights: true, granularity: block, kernel_only: true, zero_points: true, decoding: true}
  w2-128: {<<: *decoding, block_size: 128}
  w4-32: {<<: *decoding, bits: 4, block_size: 32}
  w4-64: {<<: *decoding, bits: 4, block_size: 64}
  w4-128: {<<: *decoding, bits: 4, block_size: 128}
  w6-64: {<<: *decoding, bits: 6, block_size: 64}
  w6-128: {<<: *decoding, bits: 6, block_size: 128}
  w8-64: {<<: *decoding, bits: 8, block_size: 64}
  w8-128: {<<: *decoding, bits: 8, block_size: 128}

rules:
  - ops: [onnx.Conv]
    kernels:
      - {name: static8, operands: [u8, w7, bias], results: [u8]}
      - {name: dequantized, operands: [float, w8, float], last_resort: true}

  - ops: [onnx.MatMul, onnx.Gemm]
    requires: {alpha: 1, beta: 1, transA: 0}
    kernels:
      - {name: static8, operands: [u8, w7, bias]}
      - {name: dynamic8, operands: [u8-dynamic, w7, float]}
      - {name: smoothed8, operands: [u8-smoothed, w7, float]}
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

  - ops: [onnx.Gather]
    requires: {axis: 0}
    kernels:
      - {name: table, operands: [w8]}
      - {name: table2-64, operands: [w2-64]}
      - {name: table2-128, operands: [w2-128]}
      - {name: table4-32, operands: [w4-32]}
      - {name: table4-64, operands: [w4-64]}
      - {name: table4-128, operands: [w4-128]}
      - {name: table6-64, operands: [w6-64]}
      - {name: table6-128, operands: [w6-128]}
      - {name: table8-64, operands: [w8-64]}
      - {name: table8-128, operands: [w8-128]}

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

# Nanoseconds on one core of an AMD EPYC with AVX-512 VNNI. `quantsat profile` refits them.
latency:
  run: {float: {call: 6000}}
  step: {float: {call: 900}}
  onnx.Conv:
    float: {call: 1000, macs: 0.008, depthwise_macs: 0.02, taps: 0.04, inputs: 0.06, outputs: 0.037, weights: 0.04}
    static8: {call: 400, macs: 0.0018, depthwise_macs: 0.013, taps: 0.65, patches: 0.004, outputs: 0.105, weights: 0.03}
    dequantized: {call: 3000, macs: 0.009, depthwise_macs: 0.12, patches: 0.15, outputs: 0.35, weights: 0.4}
  onnx.MatMul: &dense
    float: {call: 300, macs: 0.0088, weights: 0.1}
    static8: {call: 1300, macs: 0.0024, outputs: 0.1, weights: 0.022}
    dynamic8: {call: 1200, macs: 0.0024, outputs: 0.08, weights: 0.022}
    smoothed8: {call: 1200, macs: 0.0024, outputs: 0.08, weights: 0.022}
    blocks8: {call: 1500, macs: 0.0058, inputs: 0.8, weights: 0.018}
    blocks4: {call: 1500, macs: 0.0073, inputs: 0.8, weights: 0.008}
    blocks2-64: {call: 1500, macs: 0.009, inputs: 0.8, weights: 0.016}
    blocks2-128: {call: 1500, macs: 0.0075, inputs: 0.8, weights: 0.014}
    blocks4-32: {call: 1500, macs: 0.008, inputs: 0.8, weights: 0.021}
    blocks4-64: {call: 1500, macs: 0.007, inputs: 0.8, weights: 0.020}
    blocks4-128: {call: 1500, macs: 0.0058, inputs: 0.8, weights: 0.018}
    blocks6-64: {call: 3500, macs: 0.016, inputs: 1.6, weights: 0.036}
    blocks6-128: {call: 3500, macs: 0.013, inputs: 1.6, weights: 0.033}
    blocks8-64: {call: 1500, macs: 0.0065, inputs: 0.8, weights: 0.036}
    blocks8-128: {call: 1500, macs: 0.0058, inputs: 0.8, weights: 0.028}
  onnx.Gemm: *dense
  onnx.Relu: &fused
    float: {}
    static8: {}
  onnx.Clip: *fused
  onnx.Add:
    float: {call: 100, outputs: 0.037}
    static8: {call: 650, outputs: 0.04}
  onnx.Mul:
    float: {call: 200, outputs: 0.05}
    static8: {call: 650, outputs: 0.12}
  onnx.Sub: &mostly_fused
    float: {call: 90, outputs: 0.025}
  onnx.Div: *mostly_fused
  onnx.Pow: *mostly_fused
  onnx.Erf: {float: {call: 500, outputs: 0.2}}
  onnx.Softmax: {float: {call: 500, outputs: 0.2}}
  onnx.HardSwish: {float: {call: 250, outputs: 0.1}}
  onnx.LayerNormalization: {float: {call: 500, outputs: 0.4}}
  onnx.ReduceMean: {float: {call: 250, inputs: 0.1}}
  onnx.GlobalAveragePool:
    float: {call: 500, inputs: 0.02}
    static8: {call: 650, inputs: 0.17}
  onnx.MaxPool:
    float: {call: 500, inputs: 0.035}
    static8: {call: 650, inputs: 0.055}
  "*":
    float: {call: 150, macs: 0.0078, outputs: 0.11}
    static8: {call: 550, outputs: 0.09}
    table: {call: 150, outputs: 0.11}
  convert:
    u8: {call: 250, outputs: 0.11, image: 0.4, pooled: 6.5}
    u8-dynamic: {call: 500, outputs: 0.1}
    u8-smoothed: {call: 900, outputs: 0.18}
    s8-dynamic-blocks: {}
    packed: {call: 2000, outputs: 3.5}
    float: {call: 250, outputs: 0.04, image: 0.08}
