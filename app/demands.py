"""Options as people state them, in flags and in forms."""

import shlex
from dataclasses import Field, fields
from pathlib import PurePath
from typing import Any, Literal, get_args, get_origin

from quantsat.ir.passes.contract import Options

# The options that name a file, and the name of the copy that a server works on.
FILE_OPTIONS = {
    "target": "target.yaml",
    "profile": "profile.json",
    "processor": "processor",
    "labels": "labels",
}


def takes(field: Field[Any], origin: object) -> bool:
    """Whether an option is a `list` or a `dict`, say, if it is given."""
    return any(get_origin(kind) is origin for kind in (field.type, *get_args(field.type)))


def choices_of(field: Field[Any]) -> list[str]:
    kinds = (kind for kind in (field.type, *get_args(field.type)) if get_origin(kind) is Literal)
    return [choice for kind in kinds for choice in get_args(kind)]


def flag_name(option: str) -> str:
    return "--" + option.replace("_", "-")


def flag_of(name: str, value: object) -> str:
    """One flag, as a shell takes it."""
    text = f"{value:.12g}" if isinstance(value, float) else str(value)
    return f"{flag_name(name)}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"


def as_flags(options: Options) -> list[str]:
    """Those that differ from the defaults and can change the result."""
    flags, defaults = [], type(options)()
    for name in (field.name for field in fields(options) if field.name != "explain"):
        value = getattr(options, name)
        if value != getattr(defaults, name):
            # A file goes by its name alone, so that a report is the same from any folder.
            value = PurePath(value).name if name in FILE_OPTIONS else value
            flags += [flag_of(name, each) for each in (value if type(value) is list else [value])]
    return flags
