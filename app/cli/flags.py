"""The flags that commands share, and those that follow from options: `max_size` is `--max-size`."""

import argparse
import os
from collections.abc import Callable
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, NoReturn

from quantsat.app.cli.output import without_passwords
from quantsat.app.demands import choices_of, flag_name, takes
from quantsat.app.files import read_text
from quantsat.app.passes import checked_options
from quantsat.ir.errors import InputError
from quantsat.ir.passes.contract import Options

_PREFIX = "option_"


class DiscreetParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(without_passwords(message))


class Parser(DiscreetParser):
    def __init__(self, command: str, summary: str) -> None:
        super().__init__(command, description=summary, allow_abbrev=False)
        self._option_flags: dict[str, tuple[argparse.Action, type[Options]]] = {}
        self.files_named: list[Path] = []
        """The files that the options given so far name, which no output may replace."""

    def add_server(self) -> None:
        self.add_argument(
            "--server",
            metavar="URL",
            default=os.environ.get("QUANTSAT_SERVER"),
            help="Have a service do the work. By default QUANTSAT_SERVER, or else this process.",
        )

    def add_samples(self, *, required: bool = False) -> None:
        self.add_argument(
            "--samples",
            required=required,
            type=Path,
            metavar="PATH",
            help="Typical inputs: a folder of images or audio, .txt or .jsonl text, or arrays "
            "as .npz, .npy or .safetensors.",
        )

    def add_report(self) -> None:
        self.add_argument(
            "--report", type=Path, metavar="FILE", help="Save the full report, as .json or .html."
        )

    def add_options(self, title: str, *kinds: type[Options]) -> None:
        """One flag for each field. Options that have a field in common share its flag."""
        group = self.add_argument_group(title)
        owners = {field.name: (field, kind) for kind in kinds for field in fields(kind)}
        for name, (field, kind) in owners.items():
            reading = _reading(field, self._json_value)
            flag = group.add_argument(
                flag_name(name), dest=_PREFIX + name, default=argparse.SUPPRESS, **reading
            )
            self._option_flags[name] = flag, kind

    def format_help(self) -> str:
        """An option's help is its docstring, which is slow to get at and can wait until now."""
        from quantsat.app.inputs import descriptions

        for name, (flag, kind) in self._option_flags.items():
            flag.help = _help(descriptions(kind)[name], getattr(kind(), name))
        return super().format_help()

    def given_options(self, arguments: argparse.Namespace, kind: type[Options]) -> dict[str, Any]:
        """The values of those of these options that were given. An error names the flag."""
        given = {
            field.name: value
            for field in fields(kind)
            if (value := getattr(arguments, _PREFIX + field.name, None)) is not None
        }
        try:
            options = checked_options(kind, given)
        except InputError as error:
            name, _, rest = (error.location or "").partition(".")
            place = f"{flag_name(name)} {'' if rest.isdigit() else rest}".strip() if name else None
            raise InputError(error.message, place) from None
        if given:
            from quantsat.app.references import files_in  # Most runs are spared its imports.

            self.files_named += files_in(options)
        return given

    def _json_value(self, text: str) -> object:
        from pydantic_core import from_json

        if not text.lstrip().startswith("{"):
            self.files_named.append(Path(text))
            text = read_text(Path(text))
        try:
            return from_json(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"invalid JSON: {error}") from None


def _help(description: str, default: object) -> str:
    if isinstance(default, bool):
        default = "on" if default else None
    elif isinstance(default, list):
        default = ", ".join(default)
    text = description + (f" Default: {default}." if default else "")
    return text.replace("%", "%%")


def _reading(field: Field[Any], read_json: Callable[[str], object]) -> dict[str, Any]:
    """How argparse takes the value. Validation turns the text into numbers."""
    if field.type is bool:
        return {"action": argparse.BooleanOptionalAction}
    if takes(field, dict):
        return {"type": read_json, "metavar": "FILE|JSON"}
    if choices := choices_of(field):
        return {"choices": choices}
    metavar = field.name.rpartition("_")[2].upper()
    return {"action": "append" if takes(field, list) else "store", "metavar": metavar}
