"""Users' data into models and dataclasses, with errors that name the field."""

import os
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from quantsat.ir.collector import collector_paused
from quantsat.ir.errors import InputError
from quantsat.solver.records import explain

T = TypeVar("T")


@collector_paused()
def validate(kind: type[T], data: Mapping[str, object]) -> T:
    if not isinstance(data, Mapping):
        raise InputError(f"expected a mapping of names to values, found {data!r}")
    # Options name files by text, and Python's callers hold them as paths.
    plain = {key: os.fspath(v) if isinstance(v, os.PathLike) else v for key, v in data.items()}
    try:
        checked: T = _adapter(kind).validate_python(plain)
    except ValidationError as error:
        raise explain(error) from None
    return checked


@collector_paused()
def parse_json(kind: type[T], text: str) -> T:
    try:
        checked: T = _adapter(kind).validate_json(text)
    except ValidationError as error:
        raise explain(error) from None
    return checked


def descriptions(kind: type) -> dict[str, str]:
    """Each field's docstring. Pydantic overlooks those that a dataclass inherits."""
    return {
        name: schema["description"]
        for base in filter(is_dataclass, reversed(kind.__mro__))
        for name, schema in _adapter(base).json_schema()["properties"].items()
        if "description" in schema
    }


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)
