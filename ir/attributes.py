"""Readers and writers of attributes, which the IR holds as text in MLIR's syntax.

A reader raises `InputError` if the text is of another kind. `tensors.py` reads whole arrays.
"""

import math
import re
import struct
from collections.abc import Iterable
from functools import lru_cache

from quantsat.ir.syntax import (
    BARE_NAME,
    STRING,
    ParseError,
    enclosed,
    excerpt,
    float_literal,
    name_literal,
    parse_integer,
    quote,
    read_name,
    split,
    unquote,
)
from quantsat.ir.types import F32, I1, I64, FloatType, Type, parse_type

UNIT = "unit"
"""The text of an attribute that is present but has no value."""

_STRUCT_CODES = {"f16": "e", "f32": "f", "f64": "d"}


def split_typed(text: str) -> tuple[str, Type | None]:
    """The two halves of `literal : type`. The type is optional."""
    match split(text, ":"):
        case [literal]:
            return literal, None
        case [literal, type]:
            return literal, parse_type(type)
    raise _expected("a value with at most one type", text)


def as_int(text: str) -> int:
    literal = text.partition(":")[0].strip()
    return int(literal == "true") if literal in ("true", "false") else parse_integer(literal)


def as_float(text: str) -> float:
    literal, type = split_typed(text)
    if literal.startswith("0x") and isinstance(type, FloatType):
        return _from_bits(literal, type)
    if not re.fullmatch(r"-?[0-9]++(?:\.[0-9]*+)?(?:[eE][-+]?[0-9]+)?", literal):
        raise _expected("a number", text)
    return float(literal)


def as_bool(text: str) -> bool:
    if text.partition(":")[0].strip() not in ("true", "false", "1", "0", "-1"):
        raise _expected("true or false", text)
    return bool(as_int(text))


def as_string(text: str) -> str:
    if not (match := re.fullmatch(rf"\s*({STRING})\s*(?::.*)?", text)):
        raise _expected("a string", text)
    return unquote(match[1])


def as_symbol(text: str) -> str:
    """The name in `@name`. A nested reference, `@outer::@inner`, reads as `outer::inner`."""
    symbol = rf"@({STRING}|{BARE_NAME})"
    if not re.fullmatch(rf"\s*{symbol}(?>\s*::\s*{symbol})*+\s*", text):
        raise _expected("a symbol such as @main", text)
    return "::".join(read_name(literal) for literal in re.findall(symbol, text))


def as_type(text: str) -> Type:
    return parse_type(text)


def as_list(text: str) -> list[str]:
    """The text of each item of `[a, b]`."""
    body = enclosed(text.strip(), "[")
    if body is None or "" in (items := split(body)):
        raise _expected("a list", text)
    return items


def as_dict(text: str) -> dict[str, str]:
    """The text of each entry of `{a = 1, b}`. An entry with no value is `UNIT`."""
    body = enclosed(text.strip(), "{")
    if body is None:
        raise _expected("a dictionary", text)
    entries = {}
    for entry in split(body):
        if not (match := re.fullmatch(rf"(?s)({STRING}|{BARE_NAME})(?:\s*=\s*+(.+))?", entry)):
            raise _expected("'name = value'", entry)
        if (name := read_name(match[1])) in entries:
            raise ParseError(f"the attribute {excerpt(name)} is given twice")
        entries[name] = match[2] or UNIT
    return entries


def as_ints(text: str) -> list[int]:
    """The integers of `array<i64: 1, 2>`, `[1, 2]` or `dense<[1, 2]> : tensor<2xi64>`."""
    if text.lstrip().startswith("dense"):
        return [int(number) for number in _dense_numbers(text, "biu", "integers")]
    return list(_listed_ints(text))


def as_floats(text: str) -> list[float]:
    """The numbers of an array, a list or a dense tensor, in row-major order."""
    if text.lstrip().startswith("dense"):
        return [float(number) for number in _dense_numbers(text, "biufV", "real numbers")]
    return [as_float(item) for item in _items(text)]


def int_attribute(value: int, type: Type = I64) -> str:
    if type == I1:
        return "true" if value else "false"
    return f"{value} : {type}"


def float_attribute(value: float, type: Type = F32) -> str:
    if math.isfinite(value):
        return f"{float_literal(value)} : {type}"
    # MLIR spells infinity and NaN by their bits. A bf16 is the top half of an f32.
    bits = struct.pack(">" + _STRUCT_CODES.get(str(type), "f"), value).hex().upper()
    return f"0x{bits[:4] if str(type) == 'bf16' else bits} : {type}"


def string_attribute(text: str) -> str:
    return quote(text)


def type_attribute(type: Type) -> str:
    return str(type)


def ints_attribute(values: Iterable[int], width: int = 64) -> str:
    listed = ", ".join(map(str, values))
    return f"array<i{width}: {listed}>" if listed else f"array<i{width}>"


def list_attribute(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def dict_attribute(entries: dict[str, str]) -> str:
    spelled = [
        name_literal(name) if text == UNIT else f"{name_literal(name)} = {text}"
        for name, text in entries.items()
    ]
    return "{" + ", ".join(spelled) + "}"


def _expected(kind: str, text: str) -> ParseError:
    return ParseError(f"expected {kind}, found {excerpt(text)}")


def _items(text: str) -> list[str]:
    body = enclosed(text.strip(), "array<")
    if body is None:
        return as_list(text)
    element, _, listed = body.partition(":")
    return [f"{item} : {element}" for item in split(listed)]


@lru_cache(maxsize=1024)  # Segment sizes and permutations are read again and again.
def _listed_ints(text: str) -> tuple[int, ...]:
    numbers = tuple(map(as_int, _items(text)))
    if any(number.bit_length() > 64 for number in numbers):
        raise _expected("integers of at most 64 bits", text)
    return numbers


def _dense_numbers(text: str, dtype_kinds: str, description: str) -> list[float]:
    from quantsat.ir.tensors import as_small_array  # Only dense attributes pay for numpy.

    array = as_small_array(text)
    if array.dtype.kind not in dtype_kinds:
        raise _expected(description, text)
    return list(array.ravel().tolist())


def _from_bits(literal: str, type: FloatType) -> float:
    bits = parse_integer(literal)
    if bits >> type.width:
        raise _expected(f"the bits of an {type}", literal)
    if type.name == "bf16":
        bits, type = bits << 16, F32
    if type.name not in _STRUCT_CODES:
        raise _expected("a float of 16, 32 or 64 bits", f"{literal} : {type}")
    return float(struct.unpack(">" + _STRUCT_CODES[type.name], bits.to_bytes(type.width // 8))[0])
