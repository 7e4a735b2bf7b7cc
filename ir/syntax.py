"""The lexical rules that MLIR's types, attributes and ops share: strings, brackets and numbers."""

import re

from quantsat.ir.errors import InputError, LimitError

MAX_BRACKET_DEPTH = 100

# Write a possessive group as `(?>…)*+`. Python before 3.11.5 gets `(?:…)*+` wrong.
STRING = r'"[^"\\\n]*+(?>\\.[^"\\\n]*+)*+"'
# For searches. Taking an unclosed string whole keeps a search from rescanning it at each quote.
STRING_OR_REST = STRING + "?"
BARE_NAME = r"[A-Za-z_][A-Za-z0-9_$.]*+"
# No integer type in use is wider than 1,000 digits, and Python refuses to read many more.
INTEGER = r"-?(?:0x[0-9a-fA-F]{1,1000}+|[0-9]{1,1000}+)"

_is_integer = re.compile(INTEGER).fullmatch
_is_bare_name = re.compile(BARE_NAME).fullmatch
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_PLAIN = rf'(?>[^][(){{}}<>"-]++|{STRING}|->?|<=)*+'
# It steps over each innermost group, which leaves few brackets for Python to match.
_NEXT_BRACKET = re.compile(
    rf"{_PLAIN}(?>(?:\({_PLAIN}\)|<{_PLAIN}>|\[{_PLAIN}\]){_PLAIN})*+(.)", re.DOTALL
)
_OPENER_OR_SEPARATOR = re.compile(rf"{STRING_OR_REST}|[(\[{{<,:]")
_ESCAPES = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}


class ParseError(InputError):
    """Malformed text. `offset` lets a reader of files work out the line and column."""

    def __init__(self, message: str, offset: int | None = None) -> None:
        super().__init__(message)
        self.offset = offset


def excerpt(text: str) -> str:
    """Text quoted for a message, cut short because a constant can run to megabytes."""
    return f"'{text}'" if len(text) <= 80 else f"'{text[:77]}...'"


def group_end(text: str, start: int, max_depth: float = MAX_BRACKET_DEPTH) -> int:
    """The offset just past the bracket that closes the one at `start`."""
    expected, position = [_CLOSERS[text[start]]], start + 1
    while match := _NEXT_BRACKET.match(text, position):
        token, position = match[1], match.end()
        if token == expected[-1]:
            expected.pop()
            if not expected:
                return position
        elif token in _CLOSERS:
            expected.append(_CLOSERS[token])
            if len(expected) >= max_depth:
                raise LimitError(f"brackets nest more than {max_depth} deep")
        elif token == '"':
            raise ParseError("this string is never closed", position - 1)
        elif not text.startswith(">=", position - 1):
            raise ParseError(f"expected '{expected[-1]}', found '{token}'", position - 1)
    raise ParseError(f"this '{text[start]}' is never closed", start)


def split(text: str, separator: str = ",") -> list[str]:
    """The stripped parts between the commas (or colons) outside all brackets and strings."""
    parts = []
    start = position = 0
    while match := _OPENER_OR_SEPARATOR.search(text, position):
        position = group_end(text, match.start()) if match[0] in _CLOSERS else match.end()
        if match[0] == separator:
            parts.append(text[start : match.start()].strip())
            start = position
    last = text[start:].strip()
    return [*parts, last] if parts or last else []


def enclosed(text: str, opening: str) -> str | None:
    """The inside of `text`, if it is one group that starts with `opening`, such as `dense<`."""
    if text.startswith(opening) and group_end(text, len(opening) - 1) == len(text):
        return text[len(opening) : -1].strip()
    return None


def quote(text: str) -> str:
    """A string literal, escaped as MLIR does it."""
    if text.isascii() and text.isprintable() and '"' not in text and "\\" not in text:
        return f'"{text}"'
    escaped = re.sub(
        rb'[^ -~]|["\\]',
        lambda match: rb"\\" if match[0] == b"\\" else b"\\%02X" % match[0][0],
        text.encode(errors="replace"),
    )
    return f'"{escaped.decode()}"'


def unquote(literal: str) -> str:
    """The text of a string literal."""
    if "\\" not in literal:
        return literal[1:-1]

    def unescape(match: re.Match[bytes]) -> bytes:
        if len(match[1]) == 2:
            return bytes.fromhex(match[1].decode())
        if match[1] not in _ESCAPES:
            raise ParseError(f"unknown escape in the string {excerpt(literal)}")
        return _ESCAPES[match[1]]

    raw = re.sub(rb"\\([0-9a-fA-F]{2}|.)", unescape, literal[1:-1].encode(errors="replace"))
    return raw.decode(errors="replace")


def name_literal(name: str) -> str:
    """A symbol's or dictionary key's name, quoted only if it must be."""
    return name if _is_bare_name(name) else quote(name)


def read_name(literal: str) -> str:
    return unquote(literal) if literal.startswith('"') else literal


def parse_integer(text: str) -> int:
    if not _is_integer(text):
        raise ParseError(f"expected an integer, found {excerpt(text)}")
    return int(text, 16 if "x" in text else 10)


def float_literal(value: float) -> str:
    """The shortest spelling of a finite float, with the decimal point that MLIR insists on."""
    text = repr(float(value))
    return text if "." in text else text.replace("e", ".0e")
