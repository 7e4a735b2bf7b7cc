version: 1
name: openvino-vnni
description: OpenVINO on x86 with VNNI. On x86 without it, these models saturate.
extends: openvino

rules:
  - ops: [onnx.Conv]
    kernels:
      - &static {name: static8, operands: [activation, w8, float]}
      - {name: rounded8, operands: [activation, w8, float], results: [activation]}
      - &dequantized {name: dequantized, operands: [float, w8, float]}

  - ops: [onnx.Gemm, onnx.MatMul]
    requires: {alpha: 1, beta: 1, transA: 0}
    kernels: [*static, *dequantized]
