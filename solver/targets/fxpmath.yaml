version: 1
name: fxpmath
description: Fixed-point arithmetic on signed 8-bit and 16-bit tensors, for IR with statistics.
float_ops: last-resort
conversions: last-resort

formats:
  i8: {bits: 8}
  i16: {bits: 16}
  bias: {bits: 32, scale_from: result}

rules:
  - ops: [quant.stats, quant.stats_ref, quant.coupled_ref]
    coupled: true
    exact: true
    kernels: &either_width
      - {name: i8, operands: [i8], results: [i8]}
      - {name: i16, operands: [i16], results: [i16]}

  - ops: [fxpmath.real_add_ew, fxpmath.real_sub_ew]
    coupled: true
    kernels: *either_width

  - ops: [fxpmath.real_mul_ew, fxpmath.real_div_ew, fxpmath.real_matmul]
    kernels: *either_width

  - ops: [fxpmath.real_matmul_bias]
    kernels:
      - {name: i8, operands: [i8, i8, bias], results: [i8]}
      - {name: i16, operands: [i16, i16, bias], results: [i16]}

  - ops:
      - stablehlo.broadcast
      - stablehlo.broadcast_in_dim
      - stablehlo.concatenate
      - stablehlo.dynamic_slice
      - stablehlo.gather
      - stablehlo.reshape
      - stablehlo.reverse
      - stablehlo.slice
      - stablehlo.transpose
      - tensor.cast
      - tensor.collapse_shape
      - tensor.expand_shape
      - tensor.extract_slice
      - tensor.reshape
    coupled: true
    exact: true
    rewrite: direct-storage
    kernels: *either_width

  - ops: [func.return, util.return, func.call, util.call, cf.br, cf.cond_br, cf.switch]
    exact: true
    rewrite: expressed-only
    kernels: *either_width
