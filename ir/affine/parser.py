"""Reads `affine_map<…>`. Its operators bind as Python's do, so Python's parser serves."""

import ast
import re
from collections.abc import Mapping
from functools import lru_cache

from quantsat.ir.affine.expressions import Expression, constant, dimension
from quantsat.ir.syntax import ParseError, excerpt

MAX_LENGTH = 500
"""The most characters in one result, which keeps the recursion here and in `substitute` shallow."""

_MAP = re.compile(r"affine_map<\s*\(([^()]*)\)\s*(?:\[\s*\]\s*)?->\s*\((.*)\)\s*>", re.DOTALL)
_OPERATORS = {"floordiv": "//", "mod": "%", "ceildiv": "@"}


@lru_cache(maxsize=1024)
def parse_map(text: str) -> tuple[Expression, ...]:
    """The results of a map without symbols, in terms of `d0`, `d1` and so on."""
    if not (found := _MAP.fullmatch(text.strip())):
        raise ParseError(f"expected an affine map without symbols, found {excerpt(text)}")
    inputs = {name.strip(): dimension(n) for n, name in enumerate(found[1].split(","))}
    results = found[2].split(",") if found[2].strip() else []
    if any(len(result) > MAX_LENGTH for result in results):
        raise ParseError(f"{excerpt(text)} has a result of more than {MAX_LENGTH} characters")
    try:
        return tuple([_evaluate(_tree(result), inputs) for result in results])
    except (OverflowError, SyntaxError, ValueError):
        raise ParseError(f"{excerpt(text)} is not an affine map") from None


def _tree(text: str) -> ast.expr:
    words = re.sub(r"\w+", lambda word: _OPERATORS.get(word[0], word[0]), text).split()
    return ast.parse(" ".join(words), mode="eval").body


def _evaluate(node: ast.expr, inputs: Mapping[str, Expression]) -> Expression:
    match node:
        case ast.Name(name) if name in inputs:
            return inputs[name]
        case ast.Constant(int(number)):
            return constant(number)
        case ast.UnaryOp(ast.USub(), operand):
            return _evaluate(operand, inputs) * -1
        case ast.BinOp(left, operator, right):
            return _combine(_evaluate(left, inputs), operator, _evaluate(right, inputs))
    raise ValueError(node)


def _combine(left: Expression, operator: ast.operator, right: Expression) -> Expression:
    is_divisor = not right.terms and right.offset > 0
    match operator:
        case ast.Add():
            return left + right
        case ast.Sub():
            return left - right
        case ast.Mult():
            return left * right
        case ast.FloorDiv() if is_divisor:
            return left // right
        case ast.Mod() if is_divisor:
            return left % right
        case ast.MatMult() if is_divisor:
            return (left + right - 1) // right
    raise ValueError(operator)
