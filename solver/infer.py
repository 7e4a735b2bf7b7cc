"""The pass infer-quantized-types, for IR that carries its own statistics."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Literal

import pydantic
from annotated_types import Interval, Len

from quantsat.ir.core import CONSTANTS, Module, Operation
from quantsat.ir.errors import InputError
from quantsat.ir.naming import name_values
from quantsat.ir.passes.contract import Pass, PassReport, Skipped
from quantsat.ir.types import QuantizedType, element_type
from quantsat.solver.calibrate.declared import DeclaredRanges
from quantsat.solver.encode.types import Types, assign_types
from quantsat.solver.errors import ConflictError
from quantsat.solver.graph.build import is_float
from quantsat.solver.graph.export import describe, to_dot
from quantsat.solver.graph.hints import HINTS
from quantsat.solver.graph.model import ConstraintGraph
from quantsat.solver.graph.propagate import MAX_ROUNDS
from quantsat.solver.graph.typed import kept_float, typed_graph
from quantsat.solver.options import Demands
from quantsat.solver.prepare.resources import drop_unused_resources, named_resources
from quantsat.solver.price.costs import Pricer
from quantsat.solver.price.estimated import EstimatedEvidence
from quantsat.solver.rewrite import finish
from quantsat.solver.rewrite.casts import DCAST, QCAST, SCAST, apply_types, retypings
from quantsat.solver.solve.goal import (
    DEFAULT_SQNR_DB,
    conflict_error,
    decibels,
    noise_of,
    stated_goal,
)
from quantsat.solver.solve.patterns import Patterns
from quantsat.solver.solve.planner import Plan, Planner
from quantsat.solver.targets import FLOAT, Target, load_target

_CASTS = frozenset({QCAST, DCAST, SCAST})
_VALUES_NAMED = 5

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
    sqnr_db: float = decibels(0)
    """As estimated from the ranges."""
    activation_bytes: int | None = None
    """The most memory that live activations take at once."""
    notes: list[str] = field(default_factory=list)
    dot: str | None = None


def infer_quantized_types(module: Module, options: InferOptions) -> InferReport:
    if any(op.name.startswith("onnx.") for op in module.walk()):
        raise InputError("an ONNX model has no statistics; quantize it with samples instead")
    name_values(module)
    target = load_target(options.target or "fxpmath")
    if _is_quantized(module):
        note = "The program is already quantized, so its types stay and no demand applies."
        report = InferReport(target=target.name, notes=[note])
        report.dot = to_dot(describe(ConstraintGraph(target))) if options.dot else None
        types: Types = {}
    else:
        report, types = _choose_types(module, target, options)
    report.changed = _rewrite(module, types, options)
    return report


def _is_quantized(module: Module) -> bool:
    """Whether the statistics have been used, so that a new solve would spend budgets twice."""
    if not any(op.name in _CASTS for op in module.walk()):
        return False
    hints = [op.result for op in module.walk() if op.name in HINTS]
    return not hints or any(
        isinstance(element_type(hint.type), QuantizedType)
        or any(user.name == QCAST for user in hint.users)
        for hint in hints
    )


def _choose_types(
    module: Module, target: Target, options: InferOptions
) -> tuple[InferReport, Types]:
    patterns = Patterns(module, options, kept_float)
    declared = DeclaredRanges(module, options.statistics)
    graph = typed_graph(module, target, declared, patterns.pinned_float, options.max_rounds)
    drowning_noise = noise_of(DEFAULT_SQNR_DB) if options.min_sqnr is None else math.inf
    evidence = EstimatedEvidence(graph, drowning_noise)
    pricer = Pricer(module, graph, evidence, target.latency)
    goal = stated_goal(options, evidence.original_bytes)
    try:
        plan = Planner(module, pricer, patterns, options.work_limit).solve(goal)
    except ConflictError as error:
        raise conflict_error(options, goal, error.conflict, error.nearest) from None

    types = assign_types(graph, plan.picks)
    report = InferReport(
        target=target.name,
        status=plan.assignment.status,
        gap=plan.assignment.gap,
        types=_listed(types),
        size_ratio=plan.costs.bytes / evidence.original_bytes if evidence.original_bytes else 1,
        speedup=1 / plan.costs.latency if plan.costs.latency else 1,
        sqnr_db=decibels(plan.costs.noise),
        activation_bytes=math.ceil(plan.costs.memory),
        skipped=_skipped(module, graph, plan, patterns, declared),
        notes=[*patterns.notes, *_warnings(graph, plan, types, evidence)],
        dot=to_dot(describe(graph)) if options.dot else None,
    )
    return report, types


def _rewrite(module: Module, types: Types, options: InferOptions) -> bool:
    resources = named_resources(module)
    changed = apply_types(retypings(types))
    if options.remove_statistics:
        changed |= bool(finish.remove_hints(module))
    if options.fold_constants:
        changed |= bool(finish.fold_constants(module))
    drop_unused_resources(module, resources)
    return changed


def _listed(types: Types) -> list[InferredType]:
    """One entry for each value and type that it takes."""
    sites = {(anchor.value, type): anchor.site for anchor, type in reversed(types.items())}
    return [
        InferredType(value=value.id, location=(value.producer or site.op).place, type=str(type))
        for (value, type), site in reversed(sites.items())
        if site
    ]


def _skipped(
    module: Module, graph: ConstraintGraph, plan: Plan, patterns: Patterns, declared: DeclaredRanges
) -> list[Skipped]:
    reasons: dict[Operation, str] = dict.fromkeys(
        declared.missing_keys, "the option 'statistics' lacks its statsKey"
    )
    known = graph.target.rule_for.keys() | CONSTANTS | _CASTS
    for op in module.walk():
        if op.name not in known and any(map(is_float, op.results)):
            reasons.setdefault(op, f"stays float: the target has no rule for {op.name}")
    for site, kernel in plan.picks.items():
        if kernel.name == FLOAT and not site.is_constant:
            pin = patterns.pinned_float.get(site.op)
            why = f"the pin {pin} says so" if pin else site.refusal or "that serves the goal best"
            reasons.setdefault(site.op, f"stays float: {why}")
    return [Skipped(location=op.place, reason=reason) for op, reason in reasons.items()]


def _warnings(
    graph: ConstraintGraph, plan: Plan, types: Types, evidence: EstimatedEvidence
) -> Iterator[str]:
    """Where the result may be further from the float program than rounding would suggest."""
    borrowed, drowned, too_noisy = {}, {}, noise_of(DEFAULT_SQNR_DB)
    for anchor in types:
        format = graph.format(anchor, plan.picks[anchor.site]) if anchor.site else None
        if format is None or format.is_derived:
            continue
        if anchor.value not in graph.ranges:
            borrowed[anchor.value] = f"%{anchor.value.id}"
        elif evidence.noise(anchor, format) > too_noisy:
            drowned[anchor.value] = f"%{anchor.value.id}"
    for values, warning in (
        (borrowed, "have no statistics, and saturate beyond the range of what they are coupled to"),
        (drowned, f"keep less than {DEFAULT_SQNR_DB:g} dB on the grid that they share"),
    ):
        if names := list(values.values()):
            more = f" and {len(names) - _VALUES_NAMED} more" if names[_VALUES_NAMED:] else ""
            yield f"These values {warning}: {', '.join(names[:_VALUES_NAMED])}{more}."


PASS = Pass(
    "Choose a quantized type for every float tensor that has a range.",
    InferOptions,
    InferReport,
    infer_quantized_types,
)
