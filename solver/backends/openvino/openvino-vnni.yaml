version: 1
name: openvino-vnni
description: OpenVINO on x86 with VNNI. On x86 without it, these models saturate.
extends: openvino

rules:
  - ops: [onnx.Conv, onnx.Gemm, onnx.MatMul]
    requires: {alpha: 1, beta: 1, transA: 0}
    kernels:
      - {name: static8, operands: [activation, w8, float]}
      - {name: dequantized, operands: [float, w8, float]}
