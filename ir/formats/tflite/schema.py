"""LiteRT's own schema package, and its tables as the text of attributes."""

import re
from functools import cache
from typing import Any

import numpy as np

from quantsat.ir.attributes import (
    as_bool,
    as_dict,
    as_float,
    as_int,
    as_list,
    as_string,
    dict_attribute,
    float_attribute,
    int_attribute,
    list_attribute,
    string_attribute,
)
from quantsat.ir.core import Module
from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.syntax import excerpt
from quantsat.ir.tensors import Array, as_array, tensor_attribute
from quantsat.ir.types import I1

try:
    from ai_edge_litert import schema_py_generated
except ImportError:
    raise InputError("a .tflite model needs LiteRT: `pip install 'quantsat[litert]'`") from None

fb = schema_py_generated
IDENTIFIER = b"TFL3"
Table = Any
"""An object of one of the schema's classes, such as `TensorT`."""

_LARGEST_SPLAT = 1 << 30
_KIND = "tfl.table"
_ENUMS = {"padding": "Padding", "fusedActivationFunction": "ActivationFunctionType"}


@cache
def names(enum: str) -> dict[int, str]:
    return {number: name for name, number in vars(getattr(fb, enum)).items() if name[0] != "_"}


def number_of(enum: str, name: str) -> int:
    if not isinstance(number := vars(getattr(fb, enum)).get(name), int):
        raise InputError(f"LiteRT's schema has no {enum} {excerpt(name)}")
    return number


def new_table(kind: str) -> Table:
    if not isinstance(table := getattr(fb, f"{kind}T", None), type):
        raise InputError(f"LiteRT's schema has no table {excerpt(kind)}")
    return table()


def text_of(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


def fields_of(table: Table, module: Module, *, in_full: bool = False) -> dict[str, str]:
    """The fields that are set, or `in_full`, also the numbers that have their defaults."""
    defaults = vars(type(table)())
    return {
        _snake_case(name): _spelled(name, value, module)
        for name, value in vars(table).items()
        if value is not None and (in_full or defaults[name] is None or value != defaults[name])
    }


def filled(table: Table, fields: dict[str, str], module: Module) -> Table:
    own = _field_names(type(table).__name__)
    for field, text in fields.items():
        if (name := own.get(field)) is None:
            raise InputError(f"{type(table).__name__[:-1]} has no field {excerpt(field)}")
        setattr(table, name, _parsed(name, getattr(table, name), text.strip(), module))
    return table


def _spelled(name: str, value: Any, module: Module) -> str:
    match value:
        case bool():
            return int_attribute(value, I1)
        case int() if name in _ENUMS and value in names(_ENUMS[name]):
            return string_attribute(names(_ENUMS[name])[value])
        case int():
            return int_attribute(value)
        case float():
            return float_attribute(value)
        case bytes():
            return string_attribute(text_of(value))
        case np.ndarray():
            return tensor_attribute(module, value, name)
        case list():
            return list_attribute(_spelled(name, each, module) for each in value)
    kind = string_attribute(type(value).__name__[:-1])
    return dict_attribute({_KIND: kind} | fields_of(value, module))


def _parsed(name: str, default: object, text: str, module: Module) -> object:
    match default, text[:1]:
        case bool(), _:
            return as_bool(text)
        case int(), '"' if name in _ENUMS:
            return number_of(_ENUMS[name], as_string(text))
        case int(), _:
            return as_int(text)
        case float(), _:
            return as_float(text)
        case _, '"':
            return as_string(text)
        case _, "[":
            return [_parsed(name, None, each.strip(), module) for each in as_list(text)]
        case _, "{":
            fields = as_dict(text)
            return filled(new_table(as_string(fields.pop(_KIND, '""'))), fields, module)
    return stored_array(text, module).ravel()


def stored_array(text: str, module: Module) -> Array:
    """In memory of its own, however short the text that stands for it."""
    array = as_array(text, module.resources)
    if array.nbytes > _LARGEST_SPLAT and not any(array.strides):
        raise LimitError(f"{excerpt(text)} would take over {_LARGEST_SPLAT:,} bytes")
    return np.require(array, None, "C")


@cache
def _field_names(kind: str) -> dict[str, str]:
    return {_snake_case(name): name for name in vars(getattr(fb, kind)())}


@cache
def _snake_case(name: str) -> str:
    return re.sub("(?=[A-Z])", "_", name).lower()
