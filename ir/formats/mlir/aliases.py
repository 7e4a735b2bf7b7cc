"""`#name = …` and `!name = …`. The IR has no aliases, so each use is written out in full."""

import re

from quantsat.ir.errors import LimitError
from quantsat.ir.syntax import STRING_OR_REST, ParseError

MAX_EXPANSION = 1 << 28
"""How many characters aliases may add to a text. A few lines can otherwise stand for terabytes."""

# A name with a dot or a body is a dialect's own type or attribute.
_USE = re.compile(rf"{STRING_OR_REST}|[#!][A-Za-z0-9_$-]++(?![.<])")


class Aliases:
    def __init__(self) -> None:
        self.added = 0
        self._meanings: dict[str, str] = {}

    def define(self, name: str, text: str, offset: int) -> None:
        if name in self._meanings:
            raise ParseError(f"the alias '{name}' is defined twice", offset)
        self._meanings[name] = self.expand(text, offset)

    def expand(self, text: str, offset: int) -> str:
        """`text`, which starts at `offset`, with each alias replaced by its meaning."""
        if "#" not in text and "!" not in text:
            return text
        in_location = text.startswith("loc(")

        def meaning(use: re.Match[str]) -> str:
            if use[0].startswith('"'):
                return use[0]
            if (found := self._meanings.get(use[0])) is None:
                raise ParseError(f"the alias '{use[0]}' is not defined", offset + use.start())
            self.charge(len(found))
            return found[4:-1] if in_location and found.startswith("loc(") else found

        return _USE.sub(meaning, text)

    def charge(self, characters: int) -> None:
        self.added += characters
        if self.added > MAX_EXPANSION:
            raise LimitError(f"aliases expand to more than {MAX_EXPANSION:,} characters")
