"""Errors about the names in a problem."""

from collections.abc import Iterable
from difflib import get_close_matches

from quantsat.ir.errors import InputError


def unknown(kind: str, name: str, known: Iterable[str], location: str) -> InputError:
    names = list(known)
    near = get_close_matches(name, names)
    if near:
        hint = f"; did you mean {' or '.join(map(repr, near))}?"
    elif 0 < len(names) <= 12:
        hint = f"; expected one of {', '.join(map(repr, names))}"
    else:
        hint = ""
    return InputError(f"there is no {kind} named {name!r}{hint}", location)


def numbered(kind: str, names: Iterable[str], location: str) -> dict[str, int]:
    """The position of each name. No name may be there twice."""
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        if positions.setdefault(name, position) != position:
            raise InputError(f"the {kind} {name!r} is listed twice", location)
    return positions
