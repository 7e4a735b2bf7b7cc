"""What every pass is made of, and what running one guarantees.

Options and reports are plain dataclasses. Pydantic checks and describes them in `quantsat.app`,
but takes longer to import than a small program takes to compile, so no pass here depends on it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Generic, TypeVar

from quantsat.ir.core import Module


@dataclass(frozen=True, kw_only=True)
class Options:
    """Base of all options. Every field has a default, and its docstring is its help."""

    # An unknown name is an error, so that a typo cannot go unnoticed.
    __pydantic_config__: ClassVar[dict[str, object]] = {
        "extra": "forbid",
        "allow_inf_nan": False,
        "use_attribute_docstrings": True,
    }


@dataclass(slots=True)
class Skipped:
    """Something that a pass left alone."""

    location: str
    reason: str


@dataclass(kw_only=True)
class PassReport:
    __pydantic_config__: ClassVar[dict[str, object]] = {"use_attribute_docstrings": True}

    changed: bool = False
    """Whether the module differs from the one that came in."""
    skipped: list[Skipped] = field(default_factory=list)
    """What was left alone, and why."""


OptionsT = TypeVar("OptionsT", bound=Options)
ReportT = TypeVar("ReportT", bound=PassReport)


@dataclass(frozen=True)
class Pass(Generic[OptionsT, ReportT]):
    """A pass. `run` edits a verified module in place.

    If it raises a `QuantsatError`, the module is still valid and computes what it did before.
    """

    summary: str
    options: type[OptionsT]
    report: type[ReportT]
    run: Callable[[Module, OptionsT], ReportT]
