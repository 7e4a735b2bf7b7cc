"""The options and the report of infer-quantized-types."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import pydantic
from annotated_types import Interval, Len

from quantsat.ir.passes.contract import PassReport
from quantsat.solver.graph.propagate import MAX_ROUNDS
from quantsat.solver.metrics.sqnr import MAX_SQNR_DB
from quantsat.solver.options import Demands

MinMax = Annotated[list[float], Len(2, 2)]


@pydantic.dataclasses.dataclass(frozen=True, kw_only=True)
class InferOptions(Demands):
    statistics: dict[str, MinMax] = field(default_factory=dict)
    """The [min, max] for each `statsKey` of `quant.stats_ref`."""
    fold_constants: bool = True
    """Store each quantized constant as integers."""
    remove_statistics: bool = True
    """Remove the `quant` hint ops."""
    max_rounds: Annotated[int, Interval(ge=0, le=1_000_000)] = MAX_ROUNDS
    """Fail if ranges have not settled after this many rounds."""
    dot: bool = False
    """Add the constraint graph, as DOT, to the report."""


@dataclass(slots=True)
class InferredType:
    value: str
    """The id that the value had in the module that came in."""
    location: str
    type: str


@dataclass(kw_only=True)
class InferReport(PassReport):
    target: str
    status: Literal["optimal", "feasible"] = "optimal"
    gap: float = 0
    types: list[InferredType] = field(default_factory=list)
    size_ratio: float = 1
    """The bytes of the constants, over what they were."""
    speedup: float = 1
    """As the target's latency figures predict it."""
    sqnr_db: float = MAX_SQNR_DB
    """As estimated from the ranges."""
    activation_bytes: int | None = None
    """The most memory that live activations take at once."""
    notes: list[str] = field(default_factory=list)
    dot: str | None = None
