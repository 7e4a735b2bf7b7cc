"""What the report says of a plan: the types, what stayed float and why, and warnings."""

from collections.abc import Iterator

from quantsat.ir.core import CONSTANTS, Module, Operation
from quantsat.ir.passes.contract import Skipped
from quantsat.solver.calibrate.declared import DeclaredRanges
from quantsat.solver.encode.types import Types
from quantsat.solver.graph.model import ConstraintGraph
from quantsat.solver.infer.report import InferredType
from quantsat.solver.metrics.sqnr import noise_of
from quantsat.solver.price.estimated import EstimatedEvidence
from quantsat.solver.read.values import is_float
from quantsat.solver.rewrite.casts import CASTS
from quantsat.solver.solve.goal import DEFAULT_SQNR_DB
from quantsat.solver.solve.patterns import Patterns
from quantsat.solver.solve.planner import Plan
from quantsat.solver.targets import FLOAT

_VALUES_NAMED = 5


def listed_types(types: Types) -> list[InferredType]:
    """One entry for each value and type that it takes."""
    sites = {(anchor.value, type): anchor.site for anchor, type in reversed(types.items())}
    return [
        InferredType(value=value.id, location=(value.producer or site.op).place, type=str(type))
        for (value, type), site in reversed(sites.items())
        if site
    ]


def skipped_ops(
    module: Module, graph: ConstraintGraph, plan: Plan, patterns: Patterns, declared: DeclaredRanges
) -> list[Skipped]:
    reasons: dict[Operation, str] = dict.fromkeys(
        declared.missing_keys, "the option 'statistics' lacks its statsKey"
    )
    known = graph.target.rule_for.keys() | CONSTANTS | CASTS
    for op in module.walk():
        if op.name not in known and any(map(is_float, op.results)):
            reasons.setdefault(op, f"stays float: the target has no rule for {op.name}")
    for site, kernel in plan.picks.items():
        if kernel.name == FLOAT and not site.is_constant:
            pin = patterns.pinned_float.get(site.op)
            refusal = site.refusal if len(site.kernels) == 1 else None
            why = f"the pin {pin} says so" if pin else refusal or "that serves the goal best"
            reasons.setdefault(site.op, f"stays float: {why}")
    return [Skipped(location=op.place, reason=reason) for op, reason in reasons.items()]


def warnings(
    graph: ConstraintGraph, plan: Plan, types: Types, evidence: EstimatedEvidence
) -> Iterator[str]:
    """Where the result may be further from the float program than rounding would suggest."""
    borrowed, too_coarse, too_noisy = {}, {}, noise_of(DEFAULT_SQNR_DB)
    for anchor in types:
        format = graph.format(anchor, plan.picks[anchor.site]) if anchor.site else None
        if format is None or format.is_derived:
            continue
        if anchor.value not in graph.ranges:
            borrowed[anchor.value] = f"%{anchor.value.id}"
        elif evidence.noise(anchor, format) > too_noisy:
            too_coarse[anchor.value] = f"%{anchor.value.id}"
    for values, warning in (
        (borrowed, "have no statistics, and saturate beyond the range of what they are coupled to"),
        (too_coarse, f"keep less than {DEFAULT_SQNR_DB:g} dB on the grid that they share"),
    ):
        if names := list(values.values()):
            more = f" and {len(names) - _VALUES_NAMED} more" if names[_VALUES_NAMED:] else ""
            yield f"These values {warning}: {', '.join(names[:_VALUES_NAMED])}{more}."
