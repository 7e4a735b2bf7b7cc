"""Patterns for constants and `arith.addi`, in which offsets are computed."""

import re
from collections.abc import Hashable
from functools import lru_cache

from quantsat.ir.core import CONSTANTS, Operation, Value
from quantsat.ir.errors import InputError
from quantsat.ir.passes.hal.rewriter import HalRewriter, producer, wrapped
from quantsat.ir.rewrite import Patterns
from quantsat.ir.syntax import INTEGER, parse_integer
from quantsat.ir.types import FloatType, IndexType, IntegerType, ShapedType, element_type

PATTERNS = Patterns[HalRewriter]()

MAX_FOLDED_ELEMENTS = 1024
"""A larger sum that is no splat stays an op: as a constant it could make the program grow."""

_INTEGER = re.compile(rf"\s*(?:({INTEGER})|(true)|false)\s*(?::.*)?")
_DECIMAL = re.compile(r"\s*(-?[0-9]+\.[0-9]*(?:[eE][-+]?[0-9]+)?)\s*(?::.*)?")
_ZEROS = re.compile(r'dense<(?:[][0, ]*+|false|"0x0++")>')


@PATTERNS.rewrites(*CONSTANTS)
def share_constant(op: Operation, rewriter: HalRewriter) -> bool:
    """Of equal constants the first stays. It moves only if it does not dominate the others."""
    if len(op.results) != 1 or op.operands or op.regions or op.block is None:
        return False
    entry, constants = rewriter.pool(op.block)
    first = constants.get(key := _identity(op, rewriter))
    if first is None or first.block is None or first is op:
        constants[key] = op
        return False
    if first.block is not op.block and first.block is not entry:
        rewriter.hoist(first, entry)
    return rewriter.replace(op, first.results)


@PATTERNS.rewrites("arith.addi")
def add_constants(op: Operation, rewriter: HalRewriter) -> bool:
    left, right = op.operands
    integers = rewriter.integers
    if left not in integers or right not in integers:
        return False
    total = rewriter.constant(integers[left] + integers[right], left.type, op)
    return rewriter.replace(op, [total])


@PATTERNS.rewrites("arith.addi")
def add_zero(op: Operation, rewriter: HalRewriter) -> bool:
    left, right = op.operands
    for kept, other in (left, right), (right, left):
        if rewriter.integers.get(other) == 0 or _ZEROS.match(_dense_text(other)):
            return rewriter.replace(op, [kept])
    return False


@PATTERNS.rewrites("arith.addi")
def add_constant_tensors(op: Operation, rewriter: HalRewriter) -> bool:
    if not _dense_text(op.operands[0]) or not _dense_text(op.operands[1]):
        return False
    try:
        text = _sum_of_tensors(op)
    except InputError as error:
        return rewriter.decline(op, error.message)
    if text is None:
        return rewriter.decline(op, f"the sum has more than {MAX_FOLDED_ELEMENTS:,} elements")
    return rewriter.replace(op, [rewriter.constant(text, op.result.type, op)])


def _identity(op: Operation, rewriter: HalRewriter) -> Hashable:
    """What equal constants have in common. An integer's value is noted on the way."""
    result = op.results[0]
    type, text = result.type, op.attribute("value") or ""
    value: Hashable = text
    if isinstance(type, (IndexType, IntegerType)) and (number := _integer(text)) is not None:
        value = rewriter.integers[result] = wrapped(number, type)
    elif isinstance(type, FloatType) and type.width <= 64 and (decimal := _DECIMAL.fullmatch(text)):
        value = float(decimal[1]).hex()  # Unlike the floats themselves, this tells -0.0 from 0.0.
    if op.name == "arith.constant" and len(op.attributes) + len(op.properties) == 1:
        return type.text, value
    return op.name, type.text, frozenset((op.attributes | op.properties | {"value": value}).items())


@lru_cache(maxsize=4096)
def _integer(text: str) -> int | None:
    if not (found := _INTEGER.fullmatch(text)):
        return None
    return parse_integer(found[1]) if found[1] else int(bool(found[2]))


def _dense_text(value: Value) -> str:
    if not isinstance(value.type, ShapedType):
        return ""
    constant = producer(value, "arith.constant") or producer(value, "stablehlo.constant")
    text = constant.attribute("value") if constant else None
    return text if text and text.startswith("dense<") else ""


def _sum_of_tensors(op: Operation) -> str | None:
    from quantsat.ir import tensors  # Few programs get here, and the rest do without numpy.

    type = op.result.type
    left, right = [tensors.as_array(_dense_text(operand), {}) for operand in op.operands]
    left, right = tensors.without_repeats(left), tensors.without_repeats(right)
    if max(left.size, right.size) > MAX_FOLDED_ELEMENTS:
        return None
    total = left ^ right if left.dtype.kind == "b" else left + right
    return tensors.dense_attribute(tensors.wrap_to_width(total, element_type(type)), type)
