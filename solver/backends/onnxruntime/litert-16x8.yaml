version: 1
name: litert-16x8
description: LiteRT's 16-bit activations with 8-bit weights. Ops with no such kernel stay float.
extends: litert-int8
float_ops: last-resort

# Neither ONNX nor typed IR holds LiteRT's 64-bit bias. It stays within 32 bits, and a weight's
# scale is widened where that takes it.
formats:
  activation: {bits: 16, symmetric: true}
  probability: {bits: 16, symmetric: true, scale: 0.000030517578125}
  unit: {bits: 16, symmetric: true, scale: 0.000030517578125}
  log-probability: {bits: 16, symmetric: true}
