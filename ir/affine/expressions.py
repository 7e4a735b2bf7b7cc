"""Expressions as sums of terms.

Each carries its text and its bounds from the moment it is built, so nothing here recurses.
Two expressions over the same dimensions are equal if their text is.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import inf
from typing import Literal, NamedTuple

_HUGE = 1 << 128  # A bound past this is dropped, so that bounds cannot grow without end.
_NO_SYMBOLS: frozenset[int] = frozenset()


class Division(NamedTuple):
    dividend: Expression
    operator: Literal["floordiv", "mod"]
    divisor: int


class Symbolic(NamedTuple):
    left: Expression
    operator: str
    right: Expression


@dataclass(eq=False, slots=True)
class Atom:
    """A dimension, a symbol, or an operation that does not distribute over a sum."""

    text: str
    low: float
    high: float
    symbols: frozenset[int] = _NO_SYMBOLS
    division: Division | None = None
    """What it is made of, if it divides by a number."""
    symbolic: Symbolic | None = None
    """What it is made of, if it multiplies or divides by more than a number."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)


class Expression:
    """A constant plus multiples of atoms. `//` and `%` round down, like `floordiv` and `mod`."""

    __slots__ = ("high", "low", "offset", "symbols", "terms", "text")

    def __init__(self, terms: Iterable[tuple[Atom, int]] = (), offset: int = 0) -> None:
        kept, symbols, text = [term for term in terms if term[1]], _NO_SYMBOLS, ""
        low: float = offset
        high: float = offset
        if len(kept) > 1:
            kept.sort(key=_largest_first)
        for atom, factor in kept:
            low += factor * (atom.low if factor > 0 else atom.high)
            high += factor * (atom.high if factor > 0 else atom.low)
            symbols = symbols | atom.symbols if symbols else atom.symbols
            text += _signed_term(atom, factor)
        if offset or not kept:
            text += f" - {-offset}" if offset < 0 else f" + {offset}"
        self.terms, self.offset, self.symbols = tuple(kept), offset, symbols
        self.text = text[3:] if text[1] == "+" else "-" + text[3:]
        self.low = low if abs(low) < _HUGE else -inf
        self.high = high if abs(high) < _HUGE else inf

    def __repr__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def plus(self, other: Expression, times: int) -> Expression:
        """`self + other * times`, with no expression built on the way."""
        if not other.terms:
            return self + other.offset * times
        if not self.terms and not self.offset:
            return other * times
        terms = dict(self.terms)
        for atom, factor in other.terms:
            terms[atom] = terms.get(atom, 0) + factor * times
        return Expression(terms.items(), self.offset + other.offset * times)

    def __add__(self, other: Expression | int) -> Expression:
        if isinstance(other, int):
            return Expression(self.terms, self.offset + other) if other else self
        return self.plus(other, 1)

    def __sub__(self, other: Expression | int) -> Expression:
        return self + -other if isinstance(other, int) else self.plus(other, -1)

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
        return self._division(Division(self, "floordiv", divisor), low, high)

    def __mod__(self, divisor: Expression | int) -> Expression:
        if isinstance(divisor, Expression):
            return self._symbolic("mod", divisor) if divisor.terms else self % divisor.offset
        if divisor == 1 or not self.terms:
            return constant(self.offset % divisor)
        return self._division(Division(self, "mod", divisor), 0, divisor - 1)

    def _division(self, division: Division, low: float, high: float) -> Expression:
        text = f"{_grouped(self.text)} {division.operator} {division.divisor}"
        return _of(Atom(text, low, high, self.symbols, division))

    def _symbolic(self, operator: str, other: Expression) -> Expression:
        low = 0 if self.low >= 0 and other.low >= 0 else -inf
        text = f"{_grouped(self.text)} {operator} {_grouped(other.text)}"
        parts = Symbolic(self, operator, other)
        return _of(Atom(text, low, inf, self.symbols | other.symbols, symbolic=parts))


@lru_cache(maxsize=1024)
def constant(number: int) -> Expression:
    return Expression((), number)


@lru_cache(maxsize=1024)
def dimension(position: int, size: float = inf) -> Expression:
    return _of(Atom(f"d{position}", 0, max(size - 1, 0)))


def symbol(number: int, low: float = 0, high: float = inf) -> Expression:
    return _of(Atom(f"s{number}", low, high, frozenset([number])))


def _of(atom: Atom) -> Expression:
    return Expression([(atom, 1)])


def _largest_first(term: tuple[Atom, int]) -> tuple[int, str]:
    return -abs(term[1]), term[0].text


def _signed_term(atom: Atom, factor: int) -> str:
    if factor == 1:
        return f" + {atom.text}"
    times = "" if factor == -1 else f" * {abs(factor)}"
    return f" {'+' if factor > 0 else '-'} {_grouped(atom.text)}{times}"


def _grouped(text: str) -> str:
    return text if text.isalnum() else f"({text})"
