"""Turns pydantic's complaints into located errors."""

from pydantic import ValidationError

from quantsat.ir.core import MAX_NESTING
from quantsat.ir.errors import InputError, LimitError


def explain(error: ValidationError) -> InputError:
    """The first fault, with the dotted path to it as its location."""
    first = error.errors(include_url=False, include_input=False)[0]
    if first["type"] == "recursion_loop" or "recursion limit" in first["msg"]:
        return LimitError(f"the JSON nests too deeply; regions may nest {MAX_NESTING} deep")
    path = ".".join(map(str, first["loc"]))
    return InputError(first["msg"].removeprefix("Value error, "), path or None)
