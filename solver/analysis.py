"""Everything about one model that no budget changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from quantsat.solver.backend import Model
from quantsat.solver.encode.model import Encoding
from quantsat.solver.graph.model import ConstraintGraph, Picks
from quantsat.solver.measure.judge import Judge
from quantsat.solver.price.clock import Workload
from quantsat.solver.price.measured import MeasuredEvidence
from quantsat.solver.samples.feeds import Samples
from quantsat.solver.solve.patterns import Patterns


@dataclass(frozen=True)
class Analysis:
    model: Model
    samples: Samples | None
    judge: Judge | None
    """None if fidelity cannot be measured, which `unmeasured` then explains."""
    unmeasured: str | None
    graph: ConstraintGraph
    patterns: Patterns
    evidence: MeasuredEvidence
    workloads: Sequence[Workload]
    encode: Callable[[Picks], Encoding]
