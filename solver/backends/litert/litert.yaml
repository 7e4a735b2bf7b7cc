version: 1
name: litert
description: LiteRT on a CPU, with the kernels that XNNPACK makes fast.
backend: litert
folds_constants: true
timed_on: [x86_64, aarch64]

formats:
  s8: {bits: 8}
  s8-rows: {bits: 8, scale_from: runtime-rows}
  s8-smoothed: {bits: 8, scale_from: runtime-rows, smoothed: true}
  probability: {bits: 8, scale: 0.00390625, zero_point: -128}
  bias: {bits: 32, scale_from: operands}

  f16: {bits: 16, encoding: float, weights: true}
  w8: {bits: 8, limit: 127, weights: true, granularity: channel}
  w4: {bits: 4, weights: true, kernel_only: true, granularity: channel}
  w4-blocks: {bits: 4, weights: true, kernel_only: true, granularity: block, block_size: 32}

rules:
  - ops: [tfl.fully_connected]
    kernels:
      - &static8 {name: static8, operands: [s8, w8, bias], results: [s8]}
      - &static4 {name: static4, operands: [s8, w4, bias], results: [s8]}
      - &dynamic8 {name: dynamic8, operands: [s8-rows, w8, float]}
      - &dynamic4 {name: dynamic4, operands: [s8-rows, w4, float]}
      - &smoothed8 {name: smoothed8, operands: [s8-smoothed, w8, float]}
      - &smoothed4 {name: smoothed4, operands: [s8-smoothed, w4, float]}
      - {name: blocks4, operands: [s8-rows, w4-blocks, float]}

  - ops: [tfl.conv_2d]
    kernels: [*static8, *static4, *dynamic8, *dynamic4, *smoothed8, *smoothed4]

  - ops: [tfl.depthwise_conv_2d]
    kernels: [*static8]

  - ops: [tfl.gather]
    kernels:
      - {name: table, operands: [w8]}
      - {name: table4, operands: [w4]}

  - ops: [tfl.add, tfl.hard_swish, tfl.leaky_relu, tfl.mean, tfl.mul, tfl.sub]
    kernels: &throughout
      - {name: static8, operands: [s8], results: [s8]}

  - ops: [tfl.logistic]
    kernels:
      - {name: static8, operands: [s8], results: [probability]}

  - ops: [tfl.concatenation, tfl.max_pool_2d, tfl.pad, tfl.reshape, tfl.transpose]
    coupled: true
    exact: true
    kernels: *throughout

  - ops: [tfl.resize_bilinear]
    coupled: true
    kernels: *throughout

# Nanoseconds on one core of an AMD EPYC with AVX-512 VNNI. `quantsat profile` refits them.
latency:
  run: {float: {call: 3000}}
  tfl.conv_2d:
    float: {call: 120, macs: 0.0099, taps: 0.3, outputs: 0.02, weights: 0.035}
    static8: {call: 200, macs: 0.002, taps: 0.3, dots: 0.028, outputs: 0.04, weights: 0.009}
    static4: &by_pixel {call: 200, macs: 0.0023, outputs: 0.07, weights: 0.007}
    dynamic8: &scaled {call: 200, macs: 0.002, taps: 0.3, dots: 0.028, outputs: 0.07, weights: 0.009}
    smoothed8: *scaled
    dynamic4: *by_pixel
    smoothed4: *by_pixel
  tfl.depthwise_conv_2d:
    float: {call: 100, depthwise_macs: 0.028, outputs: 0.1}
    static8: {call: 300, depthwise_macs: 0.026, outputs: 0.1}
  tfl.fully_connected:
    float: {call: 200, macs: 0.01, outputs: 0.03, weights: 0.07}
    static8: &bytes {call: 250, macs: 0.0025, outputs: 0.06, weights: 0.014}
    static4: &nibbles {call: 250, macs: 0.0024, outputs: 0.07, weights: 0.007}
    dynamic8: *bytes
    smoothed8: *bytes
    dynamic4: *nibbles
    smoothed4: *nibbles
    blocks4: {call: 250, macs: 0.0038, outputs: 0.07, weights: 0.008}
  tfl.add: &sum
    float: {call: 80, outputs: 0.05}
    static8: {call: 130, outputs: 0.06}
  tfl.sub: *sum
  tfl.mul:
    float: {call: 50, outputs: 0.045}
    static8: {call: 130, outputs: 0.09}
  tfl.hard_swish:
    float: {call: 50, outputs: 0.09}
    static8: {call: 3000, outputs: 3.6}
  tfl.mean:
    float: {call: 80, inputs: 0.07}
    static8: {call: 200, inputs: 0.02}
  tfl.max_pool_2d:
    float: {call: 300, inputs: 0.17}
    static8: {call: 300, inputs: 0.05}
  tfl.pad:
    float: {outputs: 0.03}
    static8: {outputs: 0.02}
  tfl.transpose:
    float: {call: 80, outputs: 0.2}
    static8: {call: 180, outputs: 0.12}
  "*":
    float: {call: 50, macs: 0.0104, outputs: 0.08}
    static8: {call: 150, outputs: 0.1}
    table: {call: 500, outputs: 0.7}
    table4: {call: 500, outputs: 0.3}
  convert:
    s8: &fixed {call: 80, outputs: 0.04}
    probability: *fixed
    s8-rows: {call: 100, outputs: 0.07, rows: 6}
    s8-smoothed: {call: 150, outputs: 0.14, rows: 8}
    float: {call: 80, outputs: 0.04}
