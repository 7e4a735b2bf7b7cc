"""Reads a type from MLIR's syntax."""

import math
import re
from functools import lru_cache

from quantsat.ir.errors import LimitError
from quantsat.ir.syntax import ParseError, enclosed, excerpt, group_end, parse_integer, split
from quantsat.ir.types.model import (
    INDEX,
    ComplexType,
    FloatType,
    FunctionType,
    IntegerType,
    MemRefType,
    NoneType,
    OpaqueType,
    QuantizedType,
    Shape,
    TensorType,
    TupleType,
    Type,
    VectorType,
)

MAX_STORAGE_WIDTH = 64

_FLOATS = "f16 bf16 tf32 f32 f64 f80 f128 f4E2M1FN f6E2M3FN f6E3M2FN f8E3M4 f8E4M3 f8E4M3FN \
f8E4M3FNUZ f8E4M3B11FNUZ f8E5M2 f8E5M2FNUZ f8E5M3FNU f8E8M0FNU"
_KEYWORDS: dict[str, Type] = {
    "index": INDEX,
    "none": NoneType(),
    "token": OpaqueType("token"),
    **{name: FloatType(name) for name in _FLOATS.split()},
}
_LONGEST_CACHED = 2_000


def parse_type(text: str) -> Type:
    """The type that `text` spells. Programs repeat a few types, so short texts are cached."""
    return _parse_cached(text) if len(text) <= _LONGEST_CACHED else _parse(text)


def _parse(text: str) -> Type:
    text = text.strip()
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    if integer := re.fullmatch(r"([su]?)i([0-9]{1,8})", text):
        return IntegerType(int(integer[2]), integer[1])
    if text.startswith("("):
        return _function(text)
    name, bracket, _ = text.partition("<")
    body = enclosed(text, name + bracket) if bracket else ""
    if body is not None:
        match name.rstrip():
            case "tensor" | "memref" | "vector" as keyword if body:
                return _shaped(keyword, body, text)
            case "complex" if body:
                return ComplexType(parse_type(body))
            case "tuple" if bracket:
                return TupleType(_types(body))
            case "!quant.uniform" if not body.startswith(("f", "!", "quantile")):
                return _quantized(body, text)
            case dialect if re.fullmatch(r"![A-Za-z_][A-Za-z0-9_$.-]*", dialect):
                return OpaqueType(text)
    raise ParseError(f"{excerpt(text)} is not a type")


_parse_cached = lru_cache(maxsize=16_384)(_parse)


def _types(listed: str) -> tuple[Type, ...]:
    return tuple([parse_type(part) for part in split(listed)])


def _function(text: str) -> FunctionType:
    inputs_end = group_end(text, 0)
    gap, arrow, results = text[inputs_end:].partition("->")
    results = results.strip()
    listed = enclosed(results, "(")
    if gap.strip() or not arrow or (listed is None and results.startswith("(")):
        raise ParseError(f"expected '(inputs) -> results', found {excerpt(text)}")
    inputs = _types(text[1 : inputs_end - 1])
    return FunctionType(inputs, (parse_type(results),) if listed is None else _types(listed))


def _shaped(keyword: str, body: str, text: str) -> Type:
    first, *attributes = split(body)
    sizes = re.match(r"\*\s*x|(?>(?:[0-9]{1,19}|\?|\[[0-9]+\])\s*x\s*)*+", first)
    assert sizes is not None
    element = parse_type(first[sizes.end() :])
    if "[" in sizes[0] and keyword == "vector":
        return OpaqueType(text)  # A scalable vector, whose size only the processor knows.
    shape: Shape | None = None
    if "*" not in sizes[0]:
        parts = [size.strip() for size in sizes[0].split("x")[:-1]]
        shape = tuple([None if size == "?" else parse_integer(size) for size in parts])
    match keyword, attributes:
        case _ if "" in attributes:
            pass
        case "tensor", [] | [_]:
            return TensorType(shape, element, *attributes)
        case "vector", [] if shape is not None and None not in shape:
            return VectorType(shape, element)
        case "memref", [space] if not space.startswith(("strided", "affine_map")):
            return MemRefType(shape, element, memory_space=space)
        case "memref", [] | [_] | [_, _]:
            return MemRefType(shape, element, *attributes)
    raise ParseError(f"{excerpt(text)} is not a valid {keyword} type")


def _quantized(body: str, text: str) -> QuantizedType:
    match = re.fullmatch(
        r"(?P<sign>si|ui|i|u)(?P<width>[1-9][0-9]{0,7})(?:<(?P<min>-?\d+):(?P<max>-?\d+)>)?"
        r":(?P<expressed>\w+)(?::(?:(?P<axis>\d+)|\{(?P<blocks>\d+:\d+(?>,\d+:\d+)*+)?\}))?"
        r",(?P<entries>.+)",
        "".join(body.split()),
    )
    expressed = _KEYWORDS.get(match["expressed"]) if match else None
    if not match or not isinstance(expressed, FloatType):
        raise ParseError(f"{excerpt(text)} is not a valid quantized type")
    if int(match["width"]) > MAX_STORAGE_WIDTH:
        raise LimitError(f"{excerpt(text)} stores more than {MAX_STORAGE_WIDTH} bits")
    entries, shape = _nested_entries(match["entries"])
    pairs = [pair.split(":") for pair in match["blocks"].split(",")] if match["blocks"] else []
    if (not shape) if pairs else len(shape) != (match["axis"] is not None):
        raise ParseError(f"the scales of {excerpt(text)} do not fit its axes")
    parts = [entry.partition(":") for entry in entries]
    axis, low, high = (
        parse_integer(number) if number else None for number in match.group("axis", "min", "max")
    )
    type = QuantizedType(
        storage=IntegerType(int(match["width"])),
        signed=not match["sign"].startswith("u"),
        expressed=expressed,
        scales=tuple([_scale(scale) for scale, _, _ in parts]),
        zero_points=tuple([parse_integer(zero) if colon else 0 for _, colon, zero in parts]),
        axis=axis,
        storage_min=low,
        storage_max=high,
        blocks=tuple((parse_integer(axis), parse_integer(size)) for axis, size in pairs),
        scale_shape=shape if pairs else (),
    )
    if type.storage_range[0] >= type.storage_range[1]:
        raise ParseError(f"the storage range of {excerpt(text)} is empty")
    return type


def _nested_entries(text: str) -> tuple[list[str], tuple[int, ...]]:
    """The leaves and the shape of a regular nest such as `{{a,b},{c,d}}`."""
    entries, shape = [text], []
    while entries[0].startswith("{"):
        rows = [split(enclosed(entry, "{") or "") for entry in entries]
        if not rows[0] or any(len(row) != len(rows[0]) for row in rows):
            raise ParseError(f"the scales {excerpt(text)} do not form a full array")
        shape.append(len(rows[0]))
        entries = [entry for row in rows for entry in row]
    return entries, tuple(shape)


def _scale(text: str) -> float:
    try:
        if 0 < (scale := float(text)) < math.inf:
            return scale
    except ValueError:
        pass
    raise ParseError(f"expected a positive scale, found {excerpt(text)}")
