"""Maps from dimensions to indices, and the sets of points where they apply."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from quantsat.ir.affine.expressions import Expression


class Constraint(NamedTuple):
    """`expression >= 0`, or `expression == 0`."""

    expression: Expression
    is_equality: bool = False

    @property
    def always_holds(self) -> bool:
        low, high = self.expression.low, self.expression.high
        return low == high == 0 if self.is_equality else low >= 0


def conjoin(constraints: Iterable[Constraint]) -> tuple[Constraint, ...]:
    """The same conjunction, with only the tightest of the bounds on any one sum."""
    kept: dict[object, Constraint] = {}
    for each in constraints:
        key = each if each.is_equality else each.expression.terms
        if key not in kept or each.expression.offset < kept[key].expression.offset:
            kept[key] = each
    return tuple(kept.values())


def map_text(rank: int, results: Sequence[Expression]) -> str:
    """Such as `(d0, d1)[s2] -> (d1, d0 + s2)`. Only the symbols in use are listed."""
    return f"{_inputs(rank, results)} -> ({', '.join([each.text for each in results])})"


def set_text(rank: int, constraints: Sequence[Constraint]) -> str:
    """Such as `(d0) : (d0 - 2 >= 0, d0 mod 2 == 0)`."""
    spelled = [f"{each.text} {'==' if equal else '>='} 0" for each, equal in constraints]
    return f"{_inputs(rank, [each for each, _ in constraints])} : ({', '.join(spelled)})"


def _inputs(rank: int, expressions: Sequence[Expression]) -> str:
    numbers = sorted({number for each in expressions for number in each.symbols})
    symbols = ", ".join([f"s{number}" for number in numbers])
    return f"{_dimensions(rank)}[{symbols}]" if symbols else _dimensions(rank)


@cache
def _dimensions(rank: int) -> str:
    return f"({', '.join(f'd{position}' for position in range(rank))})"
