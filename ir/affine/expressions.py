"""Expressions as sums of terms.

Each carries its text and its bounds from the moment it is built, so nothing here recurses.
Two expressions over the same dimensions are equal if their text is.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf

_HUGE = 1 << 128  # A bound past this is dropped, so that bounds cannot grow without end.


@dataclass(frozen=True, slots=True)
class Atom:
    """A dimension, a symbol, or an operation that does not distribute over a sum."""

    text: str
    low: float = field(compare=False)
    high: float = field(compare=False)
    symbols: frozenset[int] = field(compare=False, default=frozenset())
    division: tuple[Expression, str, int] | None = field(compare=False, default=None)
    """The dividend, "floordiv" or "mod", and the divisor, if the divisor is a number."""

    @property
    def grouped(self) -> str:
        return self.text if self.text.isalnum() else f"({self.text})"


class Expression:
    """A constant plus multiples of atoms. `//` and `%` round down, like `floordiv` and `mod`."""

    __slots__ = ("high", "low", "offset", "symbols", "terms", "text")

    def __init__(self, terms: Iterable[tuple[Atom, int]] = (), offset: int = 0) -> None:
        self.terms = tuple(sorted((term for term in terms if term[1]), key=_largest_first))
        self.offset = offset
        self.text = _spell(self.terms, offset)
        self.symbols = frozenset[int]().union(*[atom.symbols for atom, _ in self.terms])
        low = offset + sum([n * (atom.low if n > 0 else atom.high) for atom, n in self.terms])
        high = offset + sum([n * (atom.high if n > 0 else atom.low) for atom, n in self.terms])
        self.low = low if abs(low) < _HUGE else -inf
        self.high = high if abs(high) < _HUGE else inf

    def __repr__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    @property
    def grouped(self) -> str:
        return self.text if self.text.isalnum() else f"({self.text})"

    def __add__(self, other: Expression | int) -> Expression:
        if isinstance(other, int):
            return Expression(self.terms, self.offset + other) if other else self
        terms = dict(self.terms)
        for atom, factor in other.terms:
            terms[atom] = terms.get(atom, 0) + factor
        return Expression(terms.items(), self.offset + other.offset)

    def __sub__(self, other: Expression | int) -> Expression:
        return self + other * -1

    def __mul__(self, other: Expression | int) -> Expression:
        if isinstance(other, int):
            if other == 1:
                return self
            return Expression([(atom, n * other) for atom, n in self.terms], self.offset * other)
        if not other.terms:
            return self * other.offset
        if not self.terms:
            return other * self.offset
        return self._symbolic("*", other)

    def __floordiv__(self, divisor: Expression | int) -> Expression:
        if isinstance(divisor, Expression):
            return self._symbolic("floordiv", divisor) if divisor.terms else self // divisor.offset
        if divisor == 1:
            return self
        if not self.terms:
            return constant(self.offset // divisor)
        low, high = (end if abs(end) == inf else end // divisor for end in (self.low, self.high))
        return self._division("floordiv", divisor, low, high)

    def __mod__(self, divisor: Expression | int) -> Expression:
        if isinstance(divisor, Expression):
            return self._symbolic("mod", divisor) if divisor.terms else self % divisor.offset
        if divisor == 1 or not self.terms:
            return constant(self.offset % divisor)
        return self._division("mod", divisor, 0, divisor - 1)

    def _division(self, operator: str, divisor: int, low: float, high: float) -> Expression:
        text = f"{self.grouped} {operator} {divisor}"
        return _of(Atom(text, low, high, self.symbols, (self, operator, divisor)))

    def _symbolic(self, operator: str, other: Expression) -> Expression:
        low = 0 if self.low >= 0 and other.low >= 0 else -inf
        text = f"{self.grouped} {operator} {other.grouped}"
        return _of(Atom(text, low, inf, self.symbols | other.symbols))


def constant(number: int) -> Expression:
    return Expression((), number)


def dimension(position: int, size: float = inf) -> Expression:
    return _of(Atom(f"d{position}", 0, max(size - 1, 0)))


def symbol(number: int, low: float = 0, high: float = inf) -> Expression:
    return _of(Atom(f"s{number}", low, high, frozenset([number])))


def _of(atom: Atom) -> Expression:
    return Expression([(atom, 1)])


def _largest_first(term: tuple[Atom, int]) -> tuple[int, str]:
    return -abs(term[1]), term[0].text


def _spell(terms: tuple[tuple[Atom, int], ...], offset: int) -> str:
    parts = []
    for atom, factor in terms:
        if factor == 1:
            parts.append(f" + {atom.text}")
        else:
            times = "" if factor == -1 else f" * {abs(factor)}"
            parts.append(f" {'+' if factor > 0 else '-'} {atom.grouped}{times}")
    if offset or not parts:
        parts.append(f" {'-' if offset < 0 else '+'} {abs(offset)}")
    text = "".join(parts)
    return text[3:] if text[1] == "+" else "-" + text[3:]
