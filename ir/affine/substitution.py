"""Putting expressions in the place of dimensions and symbols."""

from collections.abc import Mapping

from quantsat.ir.affine.expressions import Atom, Expression, constant
from quantsat.ir.affine.simplify import divide, recombine


def substitute(
    expression: Expression, values: Mapping[str, Expression], simplify: bool
) -> Expression:
    """`values` has an entry for each dimension and symbol in use, under its name."""
    if expression.text in values:
        return values[expression.text]
    total = constant(expression.offset)
    for atom, factor in expression.terms:
        total = total.plus(_value_of(atom, values, simplify), factor)
    return recombine(total) if simplify else total


def _value_of(atom: Atom, values: Mapping[str, Expression], simplify: bool) -> Expression:
    if (parts := atom.division or atom.symbolic) is None:
        return values[atom.text]
    left, operator, right = parts
    left = substitute(left, values, simplify)
    right = constant(right) if isinstance(right, int) else substitute(right, values, simplify)
    if operator == "*":
        return left * right
    if simplify and not right.terms:
        return divide(left, right.offset)[operator == "mod"]
    return left % right if operator == "mod" else left // right
