version: 1
name: onnxruntime-vnni
description: ONNX Runtime on x86 with VNNI. On x86 without it, these models saturate.
extends: onnxruntime
timed_on: [x86_64]

rules:
  - ops: [onnx.Conv]
    kernels:
      - {name: static8, operands: [u8, w8, bias], results: [u8]}
      - {name: dequantized, operands: [float, w8, float], last_resort: true}

  - ops: [onnx.MatMul, onnx.Gemm]
    requires: {alpha: 1, beta: 1, transA: 0}
    kernels:
      - {name: static8, operands: [u8, w8, bias]}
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
