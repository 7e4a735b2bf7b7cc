"""Finds where each piece of MLIR text ends. Types and attributes are delimited, not decoded."""

import math
import re

from quantsat.ir.syntax import BARE_NAME, STRING, STRING_OR_REST, ParseError, excerpt, group_end

SUFFIX_NAME = r"(?:[0-9]++|[A-Za-z_$.-][A-Za-z0-9_$.-]*+)"
"""What may follow the `%` of a value, the `^` of a block or the `#` or `!` of an alias."""

_KEYWORD = (
    r"(?:[su]?i[0-9]+|[bt]?f[0-9]\w*|index|none|token|tensor|memref|vector|complex|tuple|true|false"
    r"|unit|dense|dense_resource|sparse|array|affine_map|affine_set|strided|distinct|loc)\b"
)
_NUMBER = r"-?(?:0x[0-9a-fA-F]++|[0-9]++(?:\.[0-9]*+(?:[eE][-+]?[0-9]++)?)?)"
_ATOM = re.compile(
    rf"(?:{_NUMBER}|{STRING}|{_KEYWORD}(?: +(?=[<(]))?|[#!]{SUFFIX_NAME}|@(?:{BARE_NAME}|{STRING}))"
)
_JOINER = re.compile(r"\s*+(?:->|::?)\s*+")
_SPACE = re.compile(r"\s*+")
_UP_TO_COMMENT = re.compile(rf'((?>[^"/]++|{STRING_OR_REST}|/(?!/))*+)(?://[^\n]*+|\Z)')


def term_end(text: str, start: int) -> int:
    """The end of the type or attribute at `start`: atoms and groups joined by `:` or `->`."""
    while True:
        end = atom.end() if (atom := _ATOM.match(text, start)) else start
        while text.startswith(("<", "(", "[", "{"), end):
            end = group_end(text, end, math.inf)
        if end == start:
            raise expected("a type or an attribute", text, start)
        if not (joiner := _JOINER.match(text, end)):
            return end
        start = joiner.end()


def is_term(text: str) -> bool:
    """Whether `text` is exactly one type or attribute, and so cannot spill into its neighbours."""
    try:
        return term_end(text, 0) == len(text) and without_comments(text) == text
    except ParseError:
        return False


def skip_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def without_comments(text: str) -> str:
    """The text with all else on the same line and column as before."""
    return "".join(_UP_TO_COMMENT.findall(text)) if "//" in text else text


def expected(what: str, text: str, offset: int) -> ParseError:
    offset = skip_space(text, offset)
    if offset == len(text):
        return ParseError(f"expected {what}, found the end of the text", len(text.rstrip()))
    return ParseError(f"expected {what}, found {excerpt(text[offset:].split(None, 1)[0])}", offset)


class Scanner:
    """A position in a text. Each method skips the white space before what it reads."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.offset = 0

    def at(self, token: str) -> bool:
        if self.text[self.offset : self.offset + 1].isspace():
            self.offset = skip_space(self.text, self.offset)
        return self.text.startswith(token, self.offset)

    def at_end(self) -> bool:
        return skip_space(self.text, self.offset) == len(self.text)

    def take(self, token: str) -> bool:
        if found := self.at(token):
            self.offset += len(token)
        return found

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise self.expected(f"'{token}'")

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Read a pattern, which has to allow for leading white space itself."""
        if found := pattern.match(self.text, self.offset):
            self.offset = found.end()
        return found

    def require(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        if not (found := self.match(pattern)):
            raise self.expected(what)
        return found

    def term(self) -> tuple[str, int]:
        """A type's or attribute's text, and the offset at which it starts."""
        start = skip_space(self.text, self.offset)
        self.offset = term_end(self.text, start)
        return self.text[start : self.offset], start

    def expected(self, what: str) -> ParseError:
        return expected(what, self.text, self.offset)
