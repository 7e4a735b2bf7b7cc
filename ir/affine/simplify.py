"""Division that uses bounds. Each step is an identity wherever the atoms keep within theirs."""

from itertools import accumulate
from math import gcd, inf

from quantsat.ir.affine.expressions import Expression, constant

_LARGEST_DIVISOR = 1 << 62


def divide(dividend: Expression, divisor: int) -> tuple[Expression, Expression]:
    """The quotient and the remainder. `recombine` can put the two back together."""
    whole, rest = _split(dividend, divisor)
    if (steps := _fixed_quotient(rest, divisor)) is not None:
        return whole + steps, rest - steps * divisor
    # With 0 <= b < 4, (4a + b) floordiv 12 is a floordiv 3, and b passes into the remainder.
    for factor in accumulate([n for _, n in rest.terms], gcd, initial=divisor):
        if 1 < factor < divisor:
            coarse, fine = _split(rest, factor)
            if (steps := _fixed_quotient(fine, factor)) is not None:
                quotient, remainder = divide(coarse + steps, divisor // factor)
                return whole + quotient, fine.plus(remainder, factor) - steps * factor
    return whole + _quotient(rest, divisor), rest % divisor


def recombine(total: Expression) -> Expression:
    """Cancel remainders against their quotients: (x floordiv n) * n + x mod n is x."""
    for atom, _ in total.terms:
        division = atom.division
        if division and division.operator == "mod" and (factor := dict(total.terms).get(atom)):
            dividend, _, divisor = division
            spelled_out = dividend.plus(divide(dividend, divisor)[0], -divisor)
            others = Expression([term for term in total.terms if term[0] != atom], total.offset)
            candidate = others.plus(spelled_out, factor)
            total = candidate if len(candidate.text) < len(total.text) else total
    return total


def _split(expression: Expression, factor: int) -> tuple[Expression, Expression]:
    """`whole` and `rest` such that the expression is `whole * factor + rest`."""
    steps = 0 if expression.offset % factor else expression.offset // factor
    whole = [(atom, n // factor) for atom, n in expression.terms if n % factor == 0]
    if not whole and not steps:
        return constant(0), expression
    rest = [(atom, n) for atom, n in expression.terms if n % factor]
    return Expression(whole, steps), Expression(rest, expression.offset - steps * factor)


def _fixed_quotient(expression: Expression, divisor: int) -> int | None:
    if expression.low == -inf or expression.high == inf:
        return None
    steps = int(expression.low) // divisor
    return steps if expression.high // divisor == steps else None


def _quotient(dividend: Expression, divisor: int) -> Expression:
    """Divide, merging with a division just inside: (x floordiv 2) floordiv 3 is x floordiv 6."""
    match dividend.terms:
        case [(atom, 1)] if atom.division and atom.division.operator == "floordiv":
            inner, _, first = atom.division
            if first * divisor <= _LARGEST_DIVISOR:
                return divide(inner + dividend.offset * first, first * divisor)[0]
    return dividend // divisor
