"""What every pass is made of, and what running one guarantees."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from quantsat.ir import descriptions
from quantsat.ir.core import Module


class Options(BaseModel):
    """Base of all option models. An unknown name is an error, so a typo cannot go unnoticed."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=descriptions.wanted,
    )


class Record(BaseModel):
    """Base of all reports and their parts."""

    model_config = ConfigDict(use_attribute_docstrings=descriptions.wanted)


class Skipped(Record):
    """Something that a pass left alone."""

    location: str
    reason: str


class PassReport(Record):
    changed: bool = False
    """Whether the module differs from the one that came in."""
    skipped: list[Skipped] = Field(default_factory=list)
    """What was left alone, and why."""


OptionsT = TypeVar("OptionsT", bound=Options)
ReportT = TypeVar("ReportT", bound=PassReport)


@dataclass(frozen=True)
class Pass(Generic[OptionsT, ReportT]):
    """A pass. `run` edits a verified module in place, or raises a `QuantsatError`."""

    summary: str
    options: type[OptionsT]
    report: type[ReportT]
    run: Callable[[Module, OptionsT], ReportT]
