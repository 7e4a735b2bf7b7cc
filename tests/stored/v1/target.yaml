version: 1
name: products
description: 8-bit matrix products. All else runs in float.

formats:
  u8: {bits: 8, signed: false}
  w8: {bits: 8, limit: 127, weights: true, granularity: channel}

rules:
  - ops: [onnx.MatMul]
    kernels:
      - {name: int8, operands: [u8, w8], results: [u8]}

latency:
  onnx.MatMul:
    float: {macs: 0.08}
    int8: {macs: 0.01}
