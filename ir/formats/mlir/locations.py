"""Between `loc(…)` and the IR's locations, which are text for people to read."""

import re

from quantsat.ir.formats.mlir.scanner import is_term
from quantsat.ir.syntax import STRING, quote, unquote

_UNKNOWN = "loc(unknown)"
_LINE_AND_COLUMN = r":[0-9]{1,9}:[0-9]{1,9}"
_SIMPLE = re.compile(rf"loc\(({STRING})({_LINE_AND_COLUMN})?\)")
_IN_FILE = re.compile(rf"(?s)(.*)({_LINE_AND_COLUMN})")


def read_location(text: str) -> str | None:
    """`file:line:column` or a name, where that loses nothing. Otherwise the text as it is."""
    if text == _UNKNOWN:
        return None
    if simple := _SIMPLE.fullmatch(text):
        plain = unquote(simple[1]) + (simple[2] or "")
        if spell_location(plain) == text:
            return plain
    return text


def spell_location(location: str | None) -> str:
    if location is None:
        return _UNKNOWN
    if location.startswith("loc(") and location.endswith(")") and is_term(location):
        return location
    if in_file := _IN_FILE.fullmatch(location):
        return f"loc({quote(in_file[1])}{in_file[2]})"
    return f"loc({quote(location)})"
