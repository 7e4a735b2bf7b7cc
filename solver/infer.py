"""The pass infer-quantized-types, for IR that carries its own statistics."""

import math
from typing import Annotated, Literal

from pydantic import Field

from quantsat.ir.core import Module, Operation
from quantsat.ir.errors import InputError
from quantsat.ir.naming import name_values
from quantsat.ir.passes.contract import Pass, PassReport, Record, Skipped
from quantsat.solver.calibrate.declared import HINTS, DeclaredRanges
from quantsat.solver.encode.types import Types, assign_types, site_types
from quantsat.solver.errors import ConflictError
from quantsat.solver.graph.build import build_graph
from quantsat.solver.graph.export import describe, to_dot
from quantsat.solver.graph.kernels import settle_kernels
from quantsat.solver.graph.model import ConstraintGraph, Site
from quantsat.solver.graph.propagate import MAX_ROUNDS, propagate, rule_out
from quantsat.solver.options import Demands
from quantsat.solver.price.costs import Pricer
from quantsat.solver.price.estimated import EstimatedEvidence
from quantsat.solver.rewrite import finish
from quantsat.solver.rewrite.casts import apply_types, retypings
from quantsat.solver.solve.goal import (
    DEFAULT_SQNR_DB,
    conflict_error,
    decibels,
    noise_of,
    stated_goal,
)
from quantsat.solver.solve.patterns import Patterns
from quantsat.solver.solve.planner import Plan, Planner
from quantsat.solver.targets import FLOAT, Kernel, load_target

MinMax = Annotated[list[float], Field(min_length=2, max_length=2)]


class InferOptions(Demands):
    statistics: dict[str, MinMax] = Field(default_factory=dict)
    """The [min, max] for each `statsKey` of `quant.stats_ref`."""
    fold_constants: bool = True
    """Store each quantized constant as integers."""
    remove_statistics: bool = True
    """Remove the `quant` hint ops."""
    max_rounds: int = Field(default=MAX_ROUNDS, ge=0, le=1_000_000)
    """Fail if ranges have not settled after this many rounds."""
    dot: bool = False
    """Add the constraint graph, as DOT, to the report."""


class InferredType(Record):
    value: str
    """The id that the value had in the module that came in."""
    location: str
    type: str


class InferReport(PassReport):
    target: str
    status: Literal["optimal", "feasible"]
    gap: float
    types: list[InferredType]
    size_ratio: float
    """The bytes of the constants, over what they were."""
    speedup: float
    """As the target's latency figures predict it."""
    sqnr_db: float
    """As estimated from the ranges."""
    notes: list[str] = Field(default_factory=list)
    dot: str | None = None


def infer_quantized_types(module: Module, options: InferOptions) -> InferReport:
    name_values(module)
    target = load_target(options.target or "fxpmath")
    patterns = Patterns(module, options)
    declared = DeclaredRanges(module, options.statistics)
    graph = build_graph(module, target)
    if any(op.name.startswith("onnx.") for op in module.walk()):
        raise InputError("an ONNX model has no statistics; quantize it with samples instead")
    propagate(graph, declared.ranges, options.max_rounds)
    declared.add_channel_ranges(graph)
    rule_out(graph, _Objections(graph, declared))
    settle_kernels(graph, module, patterns.pinned_float)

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
        skipped=_skipped(plan, patterns, declared),
        notes=patterns.notes,
        dot=to_dot(describe(graph)) if options.dot else None,
    )
    report.changed = _rewrite(module, types, options)
    return report


def _rewrite(module: Module, types: Types, options: InferOptions) -> bool:
    resources = finish.named_resources(module)
    changed = apply_types(retypings(types))
    if options.remove_statistics:
        changed |= bool(finish.remove_hints(module))
    if options.fold_constants:
        changed |= bool(finish.fold_constants(module))
    finish.drop_unused_resources(module, resources)
    return changed


class _Objections:
    """Why a kernel that the target has cannot be used on this op."""

    def __init__(self, graph: ConstraintGraph, declared: DeclaredRanges) -> None:
        self._graph, self._declared = graph, declared
        self._biases = {
            declared.origin(anchor.value)
            for site in graph.sites
            for kernel in site.kernels
            for anchor in site.operands
            if (format := graph.format(anchor, kernel)) and format.is_derived
        }

    def __call__(self, site: Site, kernel: Kernel) -> str | None:
        graph, origin = self._graph, self._declared.origin
        if site.op.name in HINTS and origin(site.op.result) in self._biases:
            return "a bias is rounded once, to its user's scale"
        has_bias = False
        for anchor in site.anchors:
            if (format := graph.format(anchor, kernel)) is None:
                continue
            if origin(anchor.value) in self._declared.not_finite:
                return f"%{anchor.value.id} holds infinity or NaN"
            if format.is_dynamic or format.encoding == "float" or format.granularity == "block":
                return f"typed IR cannot hold the format {anchor.format_in(kernel)}"
            has_bias |= format.is_derived
        return self._bias_overflow(site, kernel) if has_bias else None

    def _bias_overflow(self, site: Site, kernel: Kernel) -> str | None:
        for anchor, type in site_types(self._graph, site, kernel, {}).items():
            format, range = self._graph.format(anchor, kernel), self._graph.ranges.get(anchor.value)
            if format and format.is_derived and range:
                low, high = (bound * min(type.scales) for bound in type.storage_range)
                if not low <= range.low <= range.high <= high:
                    return f"the bias %{anchor.value.id} does not fit in {format.bits} bits"
        return None


def _listed(types: Types) -> list[InferredType]:
    """One entry for each value and type that it takes."""
    sites = {(anchor.value, type): anchor.site for anchor, type in reversed(types.items())}
    return [
        InferredType(value=value.id, location=(value.producer or site.op).place, type=str(type))
        for (value, type), site in reversed(sites.items())
        if site
    ]


def _skipped(plan: Plan, patterns: Patterns, declared: DeclaredRanges) -> list[Skipped]:
    reasons: dict[Operation, str] = dict.fromkeys(
        declared.missing_keys, "the option 'statistics' lacks its statsKey"
    )
    for site, kernel in plan.picks.items():
        if kernel.name == FLOAT and not site.is_constant:
            pin = patterns.pinned_float.get(site.op)
            why = f"the pin {pin} says so" if pin else site.refusal or "that serves the goal best"
            reasons.setdefault(site.op, f"stays float: {why}")
    return [Skipped(location=op.place, reason=reason) for op, reason in reasons.items()]


PASS = Pass(
    "Choose a quantized type for every float tensor that has a range.",
    InferOptions,
    InferReport,
    infer_quantized_types,
)
