version: 1
name: openvino
description: Standard QDQ ONNX, with right results in OpenVINO on any CPU.
backend: openvino
timed_on: [x86_64, aarch64]

formats:
  activation: {bits: 8, signed: false}
  w8: {bits: 8, limit: 127, weights: true, granularity: channel}
  # Without VNNI, x86 adds two u8 x s8 products in 16 bits. 255 x 128 is the most that fits.
  w7: {bits: 8, limit: 64, weights: true, granularity: channel}
  w8-paired: {bits: 8, limit: 127, pair_limit: 128, weights: true, granularity: channel}

rules:
  - ops: [onnx.Conv]
    kernels:
      - {name: static8, operands: [activation, w7, float]}
      - {name: rounded8, operands: [activation, w7, float], results: [activation]}
      - &dequantized {name: dequantized, operands: [float, w8, float]}

  - ops: [onnx.Gemm, onnx.MatMul]
    requires: {alpha: 1, beta: 1, transA: 0}
    kernels:
      - {name: static8, operands: [activation, w8-paired, float]}
      - *dequantized

  # A pool is three times as fast on integers, so the convolution before it may round its result.
  - ops: [onnx.MaxPool, onnx.Relu]
    coupled: true
    exact: true
    kernels:
      - {name: static8, operands: [activation], results: [activation]}

  - ops: [onnx.Gather]
    requires: {axis: 0}
    kernels:
      - {name: table, operands: [w8]}

# Nanoseconds on one core of an AMD EPYC with AVX-512 VNNI. `quantsat profile` refits them.
# OpenVINO fuses activations, sums and conversions into the layer before them.
latency:
  run: {float: {call: 80000}}
  onnx.Conv:
    float: &floats {call: 3000, macs: 0.0097, depthwise_macs: 0.021, taps: 0.4, outputs: 0.02, weights: 0.1}
    dequantized: *floats
    static8: &integers {call: 3000, macs: 0.0026, depthwise_macs: 0.01, taps: 0.6, outputs: 0.015, weights: 0.035}
    rounded8: *integers
  onnx.MaxPool:
    float: {call: 3000, inputs: 0.45}
    static8: {call: 3000, inputs: 0.12}
  onnx.Relu: {float: {}, static8: {}}
  onnx.MatMul: &dense
    float: {call: 1500, macs: 0.011, weights: 0.08}
    static8: {call: 1500, macs: 0.0028, outputs: 0.06, weights: 0.025}
    dequantized: {call: 1500, macs: 0.0053, weights: 0.03}
  onnx.Gemm: *dense
  "*":
    float: {call: 200, macs: 0.013, outputs: 0.08}
    table: {call: 700, outputs: 0.4}
  convert:
    activation: {call: 200, outputs: 0.01}
    float: {call: 200, outputs: 0.02}
