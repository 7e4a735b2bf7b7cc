"""Flags that follow from option models: `max_size` is `--max-size`."""

import argparse
import os
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import from_json

from quantsat.app.files import read_text
from quantsat.app.inputs import validate
from quantsat.ir.errors import InputError
from quantsat.ir.passes.contract import Options

_PREFIX = "option_"


def add_server(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--server",
        metavar="URL",
        default=os.environ.get("QUANTSAT_SERVER"),
        help="Have a service do the work. By default QUANTSAT_SERVER, or else this process.",
    )


def add_samples(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--samples",
        type=Path,
        metavar="FILE",
        help="Typical inputs, keyed by input name: .npz, .safetensors, or a folder of either.",
    )


def add_options(parser: argparse.ArgumentParser, title: str, *models: type[Options]) -> None:
    """One flag for each field. Models that have a field in common share its flag."""
    group = parser.add_argument_group(title)
    fields = {name: field for model in models for name, field in model.model_fields.items()}
    for name, field in fields.items():
        group.add_argument(
            _flag(name),
            dest=_PREFIX + name,
            default=argparse.SUPPRESS,
            help=_help(field),
            **_reading(name, field),
        )


def given_options(arguments: argparse.Namespace, model: type[Options]) -> dict[str, Any]:
    """The values of this model's flags that were given. An error names the flag."""
    given = {
        name: value
        for name in model.model_fields
        if (value := getattr(arguments, _PREFIX + name, None)) is not None
    }
    try:
        validate(model, given)
    except InputError as error:
        name, _, rest = (error.location or "").partition(".")
        place = f"{_flag(name)} {'' if rest.isdigit() else rest}".strip() if name else None
        raise InputError(error.message, place) from None
    return given


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _help(field: FieldInfo) -> str:
    default = field.get_default(call_default_factory=True)
    if isinstance(default, bool):
        default = "on" if default else None
    elif isinstance(default, list):
        default = ", ".join(default)
    text = (field.description or "") + (f" Default: {default}." if default else "")
    return text.replace("%", "%%")


def _reading(name: str, field: FieldInfo) -> dict[str, Any]:
    """How argparse takes the value. Pydantic turns the text into numbers."""
    kinds = (field.annotation, *get_args(field.annotation))
    origins = [get_origin(kind) for kind in kinds]
    if field.annotation is bool:
        return {"action": argparse.BooleanOptionalAction}
    if dict in origins:
        return {"type": _json_value, "metavar": "FILE|JSON"}
    if Literal in origins:
        return {"choices": get_args(kinds[origins.index(Literal)])}
    metavar = name.rpartition("_")[2].upper()
    return {"action": "append" if list in origins else "store", "metavar": metavar}


def _json_value(text: str) -> object:
    try:
        return from_json(text if text.lstrip().startswith("{") else read_text(Path(text)))
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"invalid JSON: {error}") from None
