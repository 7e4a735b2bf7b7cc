"""The pass infer-quantized-types, for IR that carries its own statistics."""

import math

from quantsat.ir.core import Module
from quantsat.ir.errors import InputError
from quantsat.ir.naming import name_values
from quantsat.ir.passes.contract import Pass
from quantsat.ir.types import QuantizedType, ShapedType, element_type
from quantsat.solver.calibrate.declared import DeclaredRanges
from quantsat.solver.encode.types import Types, assign_types
from quantsat.solver.errors import ConflictError
from quantsat.solver.graph.model import ConstraintGraph
from quantsat.solver.infer.explain import listed_types, skipped_ops, warnings
from quantsat.solver.infer.graph import kept_float, typed_graph
from quantsat.solver.infer.report import InferOptions, InferReport
from quantsat.solver.price.costs import Pricer
from quantsat.solver.price.estimated import EstimatedEvidence
from quantsat.solver.read.hints import HINTS
from quantsat.solver.read.resources import drop_unused_resources, named_resources
from quantsat.solver.read.values import floats_defined_by
from quantsat.solver.rewrite import finish
from quantsat.solver.rewrite.casts import CASTS, QCAST, apply_types, retypings
from quantsat.solver.solve.conflicts import conflict_error
from quantsat.solver.solve.goal import DEFAULT_SQNR_DB, stated_goal
from quantsat.solver.solve.patterns import Patterns
from quantsat.solver.solve.planner import Planner
from quantsat.solver.solve.resources import decibels, noise_of
from quantsat.solver.targets import Target, load_target


def infer_quantized_types(module: Module, options: InferOptions) -> InferReport:
    if any(op.name.startswith("onnx.") for op in module.walk()):
        raise InputError("an ONNX model has no statistics; quantize it with samples instead")
    name_values(module)
    target = load_target(options.target or "fxpmath")
    if _is_quantized(module):
        note = "The program is already quantized, so its types stay and no demand applies."
        report = InferReport(target=target.name, notes=[note])
        report.dot = _dot(ConstraintGraph(target)) if options.dot else None
        types: Types = {}
    else:
        report, types = _choose_types(module, target, options)
    # Nothing has been edited so far, so input that is refused leaves the module as it was.
    report.changed = _rewrite(module, types, options)
    return report


def _is_quantized(module: Module) -> bool:
    """Whether the statistics have been used, so that a new solve would spend budgets twice."""
    if not any(op.name in CASTS for op in module.walk()):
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
    if options.max_activation_memory is not None:
        _refuse_open_sizes(module)
    patterns = Patterns(module, options, kept_float)
    declared = DeclaredRanges(module, options.statistics)
    graph = typed_graph(module, target, declared, patterns.pinned_float, options.max_rounds)
    most_noise = noise_of(DEFAULT_SQNR_DB) if options.min_sqnr is None else math.inf
    evidence = EstimatedEvidence(graph, most_noise)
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
        types=listed_types(types),
        size_ratio=plan.costs.bytes / evidence.original_bytes if evidence.original_bytes else 1,
        speedup=1 / plan.costs.latency if plan.costs.latency else 1,
        sqnr_db=decibels(plan.costs.noise),
        activation_bytes=math.ceil(plan.costs.memory),
        skipped=skipped_ops(module, graph, plan, patterns, declared),
        notes=[*patterns.notes, *warnings(graph, plan, types, evidence)],
        dot=_dot(graph) if options.dot else None,
    )
    return report, types


def _refuse_open_sizes(module: Module) -> None:
    for op in module.walk():
        for value in floats_defined_by(op):
            if isinstance(value.type, ShapedType) and value.type.static_shape is None:
                raise InputError(
                    f"max_activation_memory needs static shapes, but %{value.id} is {value.type}",
                    op.place,
                )


def _rewrite(module: Module, types: Types, options: InferOptions) -> bool:
    resources = named_resources(module)
    changed = apply_types(retypings(types))
    if options.remove_statistics:
        changed |= bool(finish.remove_hints(module))
    if options.fold_constants:
        changed |= bool(finish.fold_constants(module))
    drop_unused_resources(module, resources)
    return changed


def _dot(graph: ConstraintGraph) -> str:
    from quantsat.solver.graph.export import describe, to_dot  # Its models are slow to import.

    return to_dot(describe(graph))


PASS = Pass(
    "Choose a quantized type for every float tensor that has a range.",
    InferOptions,
    InferReport,
    infer_quantized_types,
)
