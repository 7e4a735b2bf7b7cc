"""Targets: what hardware and runtimes allow, as data."""

from quantsat.solver.targets.load import builtin_targets, load_target
from quantsat.solver.targets.schema import (
    FLOAT,
    FLOAT_KERNEL,
    Format,
    Kernel,
    LatencyTable,
    Rewrite,
    Rule,
    Target,
)

__all__ = [
    "FLOAT",
    "FLOAT_KERNEL",
    "Format",
    "Kernel",
    "LatencyTable",
    "Rewrite",
    "Rule",
    "Target",
    "builtin_targets",
    "load_target",
]
