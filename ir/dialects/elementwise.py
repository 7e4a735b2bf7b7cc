"""The ops whose every result element depends on the same element of each operand."""


def _named(dialect: str, names: str, arity: int) -> dict[str, int]:
    return {f"{dialect}.{name}": arity for name in names.split()}


INTEGER_ARITHMETIC = _named(
    "arith",
    "addi subi muli divsi divui ceildivsi ceildivui floordivsi remsi remui andi ori xori "
    "shli shrsi shrui maxsi maxui minsi minui",
    2,
)
FLOAT_ARITHMETIC = {
    **_named("arith", "negf", 1),
    **_named("arith", "addf subf mulf divf remf maximumf minimumf maxnumf minnumf", 2),
}
ARITH_CASTS = _named(
    "arith",
    "extsi extui extf trunci truncf sitofp uitofp fptosi fptoui index_cast index_castui bitcast",
    1,
)
STABLEHLO = {
    **_named(
        "stablehlo",
        "abs cbrt ceil convert cosine count_leading_zeros exponential exponential_minus_one floor "
        "imag is_finite log log_plus_one logistic negate not popcnt real reduce_precision "
        "round_nearest_afz round_nearest_even rsqrt sign sine sqrt tan tanh uniform_dequantize "
        "uniform_quantize",
        1,
    ),
    **_named(
        "stablehlo",
        "add and atan2 compare complex divide maximum minimum multiply or power remainder "
        "shift_left shift_right_arithmetic shift_right_logical subtract xor",
        2,
    ),
    **_named("stablehlo", "clamp select", 3),
}
CHLO = {
    **_named(
        "chlo",
        "_asin_acos_kernel acos acosh asin asinh atan atanh bessel_i1e conj cosh digamma erf "
        "erf_inv erfc is_inf is_neg_inf is_pos_inf lgamma sinh square tan",
        1,
    ),
    **_named("chlo", "mulhi next_after polygamma zeta", 2),
}
FXPMATH = _named("fxpmath", "real_add_ew real_sub_ew real_mul_ew real_div_ew", 2)
QUANT_CASTS = _named("quant", "qcast dcast scast", 1)
QUANT_HINTS = _named("quant", "stats stats_ref coupled_ref", 1)


def is_elementwise(name: str) -> bool:
    dialect = name.partition(".")[0]
    return (
        (dialect in ("arith", "math") and name != "arith.constant")
        or (dialect == "fxpmath" and name.endswith("_ew"))
        or name in STABLEHLO
        or name in CHLO
        or name in QUANT_CASTS
        or name in QUANT_HINTS
    )
