"""A problem of choices and its answer, as they cross every interface.

A problem may hold millions of options and pairs, so it is made of msgspec's structs. They are read
four times as fast as pydantic's models. The solver keeps them as `columns`.
"""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from quantsat.ir.collector import collector_paused
from quantsat.ir.errors import InputError
from quantsat.ir.formats.json.decoding import convert, decode
from quantsat.solver.records import Record

# Sums of a million costs, and their squares, must stay finite.
LARGEST_COST = 1e100

Amount = Annotated[float, Meta(ge=-LARGEST_COST, le=LARGEST_COST)]


class _Part(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A tree, so it is no concern of the cycle collector."""


class Option(_Part, frozen=True):
    """One way to make a choice. It adds `costs` to the named totals, and 0 to the others."""

    name: str
    costs: dict[str, Amount] = {}


class Choice(_Part, frozen=True):
    """Something to decide. Exactly one of its options is picked."""

    name: str
    options: Annotated[list[Option], Meta(min_length=1)]


class Pair(_Part, frozen=True):
    """What follows from picking an option of each of a link's two choices.

    A `forbidden` pair is never picked. That is a rule, and never part of a conflict.
    """

    first: str
    second: str
    costs: dict[str, Amount] = {}
    forbidden: bool = False


class Link(_Part, frozen=True):
    """Costs and rules between two choices. Pairs that are not listed are allowed and free."""

    first: str
    second: str
    pairs: list[Pair]


class Restriction(_Part, frozen=True):
    """One named demand that limits several choices, each to the options that are `allowed`."""

    name: str
    allowed: dict[str, list[str]]


class Match(_Part, frozen=True):
    """One named demand that the choices of each group pick options of the same name."""

    name: str
    groups: list[list[str]]


class Peak(_Part, frozen=True):
    """A limit on `cost`, summed over each group's picked options. Links' costs do not count."""

    name: str
    cost: str
    limit: Amount
    groups: list[list[str]]


class Problem(_Part, frozen=True):
    """A table of costs, and the demands on a pick from it."""

    choices: list[Choice]
    links: list[Link] = []
    ties: Annotated[
        list[list[str]], Meta(description="Groups of choices that pick options of the same name.")
    ] = []
    pins: Annotated[dict[str, str], Meta(description="The option that a choice must take.")] = {}
    restrictions: list[Restriction] = []
    matches: list[Match] = []
    budgets: Annotated[dict[str, Amount], Meta(description="The most that a total may be.")] = {}
    peaks: list[Peak] = []
    minimize: Annotated[
        str | None, Meta(description="The total to make least. Without one, any pick will do.")
    ] = None
    gap: Annotated[float, Meta(ge=0, le=1, description="The relative gap at which to stop.")] = 0
    work_limit: Annotated[
        float, Meta(gt=0, le=3600, description="In deterministic units of roughly a second.")
    ] = 60

    @staticmethod
    def from_json(text: str | bytes) -> "Problem":
        return decode(text, Problem)

    @staticmethod
    @collector_paused()
    def from_data(table: "Problem | Mapping[str, object]") -> "Problem":
        """Check dicts, lists and structs as their JSON would be. Any kind of number is welcome."""
        return convert(plain_data(table), Problem)


class Held(_Part, frozen=True):
    """Something that takes room from one step to another, as much as a choice's option says."""

    choice: str
    first: int
    last: int
    sizes: dict[str, float]
    """By option. None is negative, and one that is left out is 0."""


class PeakOverTime(_Part, frozen=True):
    """A limit on all that is held at any one step. As a `Peak`'s groups, it could be quadratic."""

    name: str
    limit: float
    held: list[Held]


class TimedProblem(Problem, frozen=True):
    """What quantsat's own steps may ask beyond a user's table."""

    peaks_over_time: list[PeakOverTime] = []


def plain_data(data: object) -> object:
    try:
        return msgspec.to_builtins(data, builtin_types=(bytes, Decimal), enc_hook=_plain)
    except (TypeError, RecursionError) as error:
        raise InputError(f"the table is not plain data: {error}") from None


_PLAIN_KINDS: dict[type, type] = {Integral: int, Real: float, str: str, Mapping: dict}


def _plain(value: Any) -> object:
    for kind, plain in _PLAIN_KINDS.items():
        if isinstance(value, kind):
            return plain(value)
    if not hasattr(value, "tolist"):
        raise TypeError(f"it holds a {type(value).__name__}")
    return value.tolist()


class Assignment(Record):
    """A pick that meets every demand."""

    status: Literal["optimal", "feasible"]
    """Whether the solver proved that no pick has a smaller minimized total."""
    picks: dict[str, str]
    """The option picked for each choice."""
    totals: dict[str, float]
    """The total of each cost, and the largest sum of each peak."""
    gap: float
    """No pick's minimized total is below this one's by more than this share of it."""
