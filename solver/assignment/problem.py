"""A problem of choices and its answer, as they cross every interface."""

from typing import Annotated, Literal

from pydantic import Field
from pydantic.dataclasses import dataclass

from quantsat.solver.records import Record, StrictRecord

# Sums of a million costs, and their squares, must stay finite.
LARGEST_COST = 1e100

Cost = Annotated[float, Field(ge=-LARGEST_COST, le=LARGEST_COST)]


# A table may hold millions of options and pairs, and slots take a fraction of a model's memory.
@dataclass(slots=True, kw_only=True, config=StrictRecord.model_config)
class Option:
    """One way to make a choice."""

    name: str
    costs: dict[str, Cost] = Field(default_factory=dict)
    """What picking it adds to each named total. A cost that is left out is 0."""


class Choice(StrictRecord):
    """Something to decide. Exactly one of its options is picked."""

    name: str
    options: list[Option] = Field(min_length=1)


@dataclass(slots=True, kw_only=True, config=StrictRecord.model_config)
class Pair:
    """What follows from picking an option of each of a link's two choices."""

    first: str
    second: str
    costs: dict[str, Cost] = Field(default_factory=dict)
    forbidden: bool = False
    """The two may not both be picked. This is a rule, and never part of a conflict."""


class Link(StrictRecord):
    """Costs and rules between two choices. Pairs that are not listed are allowed and free."""

    first: str
    second: str
    pairs: list[Pair]


class Restriction(StrictRecord):
    """One named demand that limits several choices."""

    name: str
    allowed: dict[str, list[str]]
    """For each choice, the options that it may take."""


class Match(StrictRecord):
    """One named demand that ties several groups of choices."""

    name: str
    groups: list[list[str]]
    """Within each group, the choices pick options of the same name."""


class Peak(StrictRecord):
    """A budget that each of several groups of choices must meet by itself."""

    name: str
    cost: str
    """The cost to sum over a group's picked options. The costs of links do not count."""
    limit: Cost
    groups: list[list[str]]


class Problem(StrictRecord):
    """A table of costs, and the demands on a pick from it."""

    choices: list[Choice]
    links: list[Link] = Field(default_factory=list)
    ties: list[list[str]] = Field(default_factory=list)
    """Groups of choices that pick options of the same name."""
    pins: dict[str, str] = Field(default_factory=dict)
    """The option that a choice must take."""
    restrictions: list[Restriction] = Field(default_factory=list)
    matches: list[Match] = Field(default_factory=list)
    budgets: dict[str, Cost] = Field(default_factory=dict)
    """The most that each named total may be."""
    peaks: list[Peak] = Field(default_factory=list)
    minimize: str | None = None
    """The total to make least. Without one, any pick that meets the demands will do."""
    gap: float = Field(default=0, ge=0, le=1)
    """The relative gap at which to stop."""
    work_limit: float = Field(default=60, gt=0, le=3600)
    """The most work to spend, in deterministic units of roughly a second."""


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
