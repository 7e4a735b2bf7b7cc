"""Reads a report as a user would: from its text alone."""

import re
from functools import cache

import numpy as np
import pytest

from quantsat.ir.passes.index_maps import PASS
from tests.ir.shorthand import apply, build

both_ways = pytest.mark.parametrize("simplify", [True, False])


def analyze(text, **options):
    report = apply(PASS, build(text), **options)
    assert not report.changed
    return report


def entry(report, value, function=None):
    found = (each for each in report.values if each.value == value)
    return next((each for each in found if function in (None, each.function)), None)


def one_op(op, *shapes, **options):
    """The report on `%y = op`, whose operands %a, %b... and result have these shapes."""
    *types, result = [f"tensor<{each}>" if "<" not in each else each for each in shapes]
    arguments = ", ".join(f"%{name}: {type}" for name, type in zip("abcd", types, strict=False))
    text = f"func @f({arguments}) -> {result}\n  %y = {op} : {result}\n  func.return %y"
    return analyze(text, **options)


class Sources(frozenset):
    """The input elements that a number was computed from."""

    def __add__(self, other):
        return Sources(self | other)

    __mul__ = __add__


def traced(shape):
    """An array in which each element is its own source."""
    array = np.empty(shape, object)
    for index in np.ndindex(shape):
        array[index] = Sources([index])
    return array


def reached(report, value, point, sizes=None, data=None, function=None, domain=None):
    """The indices of a value that one work item needs.

    An index that is read from a value which `data` lacks may be anything. With `domain`, only the
    maps of outputs of that shape count.
    """
    found, maps = set(), entry(report, value, function)
    for read in maps.reads if maps else ():
        if domain is not None and read.domain not in ([], list(map(str, domain))):
            continue
        # Each name has a column, with a row for each choice of the ranged symbols.
        scope = {f"d{position}": np.array([index]) for position, index in enumerate(point)}
        scope["zeros"] = np.zeros(1, int)
        for symbol in _symbols_behind(report, read.map + read.condition):
            scope = _extended(scope, symbol, sizes, data or {})
        rows = np.stack([*_evaluate(read.map, scope), scope["zeros"]], 1)[:, :-1]
        found |= set(map(tuple, rows[_holds(read.condition, scope)].tolist()))
    return found


def _symbols_behind(report, text):
    names, found = set(re.findall(r"s\d+", text)), []
    for symbol in reversed(report.symbols):
        if symbol.name in names:
            names.update(re.findall(r"s\d+", symbol.definition + symbol.end))
            found.append(symbol)
    return found[::-1]


def _extended(scope, symbol, sizes, data):
    if symbol.kind == "range" or (symbol.kind == "data" and symbol.value not in data):
        numbers = np.arange(np.max(eval(symbol.end, {}, scope)))
        repeated = {name: column.repeat(len(numbers)) for name, column in scope.items()}
        return repeated | {symbol.name: np.tile(numbers, len(scope["zeros"]))}
    match symbol.kind:
        case "size":
            column = sizes[symbol.value][int(re.search(r"\d+", symbol.description)[0])]
        case "condition":
            column = _holds(symbol.definition, scope)
        case "data":
            index = np.asarray(data[symbol.value])[tuple(_evaluate(symbol.definition, scope))]
            column = np.clip(index, 0, eval(symbol.end, {}, scope) - 1)
        case _:
            (column,) = _evaluate(symbol.definition, scope)
    return scope | {symbol.name: column + scope["zeros"]}


def _holds(condition, scope):
    return np.all([scope["zeros"] == 0, *(_evaluate(condition, scope) if condition else ())], 0)


def _evaluate(text, scope):
    return [each + scope["zeros"] for each in eval(_python(text), {}, scope)]


@cache
def _python(text):
    """The results of a map or the constraints of a set, as a Python tuple."""
    body = re.split(" -> | : ", text)[1][1:-1].replace("floordiv", "//").replace("mod", "%")
    return compile(f"({body},)" if body else "()", "<map>", "eval")
