"""The bases of the pydantic models, and their complaints as located errors."""

from pydantic import BaseModel, ConfigDict, ValidationError

from quantsat.ir.errors import InputError, LimitError

_UNKNOWN_NAME = ("extra_forbidden", "unexpected_keyword_argument")


class Record(BaseModel):
    """Data that quantsat writes, such as a report."""

    model_config = ConfigDict(use_attribute_docstrings=True)


class StrictRecord(Record):
    """Data that users write. An unknown name is an error, so that a typo cannot go unnoticed."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def explain(error: ValidationError) -> InputError:
    """The first fault, with the dotted path to it as its location."""
    first = error.errors(include_url=False, include_input=False)[0]
    if first["type"] == "recursion_loop" or "recursion limit" in first["msg"]:
        return LimitError("the data nests too deeply")
    path = ".".join(map(str, first["loc"])) or None
    if first["type"] in _UNKNOWN_NAME:
        return InputError("there is no such field", path)
    return InputError(first["msg"].removeprefix("Value error, "), path)
