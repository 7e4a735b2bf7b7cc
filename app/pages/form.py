"""The form's fields, which follow from the options: a new option appears with no change here."""

from dataclasses import dataclass, fields
from typing import Literal

from quantsat.app.demands import FILE_OPTIONS, choices_of, takes
from quantsat.app.inputs import descriptions
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.targets import builtin_targets


@dataclass(frozen=True)
class FormField:
    name: str
    help: str
    control: Literal["text", "lines", "choice"]
    choices: list[str]
    takes_file: bool

    @property
    def is_main(self) -> bool:
        return self.name.startswith(("max_", "min_")) or self.name == "target"


def demand_fields() -> list[FormField]:
    """All but `explain`, which the page always sets for the sake of its report."""
    helps, found = descriptions(QuantizeOptions), []
    for field in (field for field in fields(QuantizeOptions) if field.name != "explain"):
        choices = ["true", "false"] if field.type is bool else choices_of(field)
        choices = builtin_targets() if field.name == "target" else choices
        takes_file = field.name in FILE_OPTIONS
        found.append(
            FormField(
                field.name,
                helps[field.name].replace("`", ""),
                "choice" if choices or takes_file else "lines" if takes(field, list) else "text",
                choices,
                takes_file,
            )
        )
    return sorted(found, key=lambda field: field.name == "target")
