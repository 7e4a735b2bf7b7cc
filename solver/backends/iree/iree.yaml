version: 1
name: iree
description: StableHLO that IREE compiles for this machine's CPU.
backend: iree
# Without data tiling, products are three times slower. For a generic CPU, integers gain nothing.
flags:
  - --iree-hal-target-device=local
  - --iree-hal-local-target-device-backends=llvm-cpu
  - --iree-llvmcpu-target-cpu=host
  - --iree-opt-data-tiling
folds_constants: true
timed_on: [x86_64, aarch64]

formats:
  s8: {bits: 8}
  s8-rows: {bits: 8, scale_from: runtime-rows}
  s8-smoothed: {bits: 8, scale_from: runtime-rows, smoothed: true}
  w8: {bits: 8, limit: 127, weights: true, granularity: channel}

rules:
  - ops: [stablehlo.convolution, stablehlo.dot, stablehlo.dot_general]
    kernels:
      - {name: static8, operands: [s8, w8]}
      - {name: dynamic8, operands: [s8-rows, w8]}
      - {name: smoothed8, operands: [s8-smoothed, w8]}

  - ops: [stablehlo.gather]
    kernels:
      - {name: table, operands: [w8, float]}

# Nanoseconds on one core of an AMD EPYC with AVX-512 VNNI. IREE fuses elementwise ops.
latency:
  run: {float: {call: 20000}}
  stablehlo.dot_general: &dense
    float: {call: 1000, macs: 0.0088, outputs: 0.2, weights: 0.06}
    static8: &integer {call: 1500, macs: 0.0042, outputs: 0.25, weights: 0.02}
    dynamic8: *integer
    smoothed8: *integer
  stablehlo.dot: *dense
  stablehlo.convolution:
    float: {call: 1000, macs: 0.011, depthwise_macs: 0.05, weights: 0.3}
    static8: &patches {call: 2000, macs: 0.0042, taps: 3, patches: 0.1, outputs: 0.25, weights: 0.05}
    dynamic8: *patches
    smoothed8: *patches
  "*":
    float: {outputs: 0.03}
    table: {outputs: 0.03}
  convert:
    s8: {call: 500, outputs: 0.15}
    s8-rows: {call: 1500, outputs: 0.35}
    s8-smoothed: {call: 1500, outputs: 0.38}
