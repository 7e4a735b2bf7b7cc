"""Picking kernels for IR with statistics, by what its ranges let one estimate."""

import math

from quantsat.ir.core import Module
from quantsat.ir.errors import InputError
from quantsat.ir.types import ShapedType
from quantsat.solver.calibrate.declared import DeclaredRanges
from quantsat.solver.encode.types import Types, assign_types
from quantsat.solver.errors import ConflictError
from quantsat.solver.graph.model import ConstraintGraph, Picks
from quantsat.solver.infer.explain import listed_types, skipped_ops, warnings
from quantsat.solver.infer.report import InferOptions, InferReport
from quantsat.solver.metrics.sqnr import decibels, noise_of
from quantsat.solver.price.costs import Pricer
from quantsat.solver.price.estimated import EstimatedEvidence
from quantsat.solver.read.values import floats_defined_by
from quantsat.solver.solve.conflicts import conflict_error
from quantsat.solver.solve.goal import DEFAULT_SQNR_DB, stated_goal
from quantsat.solver.solve.patterns import Patterns
from quantsat.solver.solve.planner import Planner


def choose(
    module: Module,
    graph: ConstraintGraph,
    declared: DeclaredRanges,
    patterns: Patterns,
    options: InferOptions,
) -> tuple[Picks, Types, InferReport]:
    if options.max_activation_memory is not None:
        _refuse_open_sizes(module)
    most_noise = noise_of(DEFAULT_SQNR_DB) if options.min_sqnr is None else math.inf
    evidence = EstimatedEvidence(graph, most_noise)
    pricer = Pricer(module, graph, evidence, graph.target.latency)
    goal = stated_goal(options, evidence.original_bytes)
    try:
        plan = Planner(module, pricer, patterns, options.work_limit).solve(goal)
    except ConflictError as error:
        raise conflict_error(options, goal, error.conflict, error.nearest) from None

    types = assign_types(graph, plan.picks)
    report = InferReport(
        target=graph.target.name,
        status=plan.assignment.status,
        gap=plan.assignment.gap,
        types=listed_types(types),
        size_ratio=plan.costs.bytes / evidence.original_bytes if evidence.original_bytes else 1,
        speedup=1 / plan.costs.latency if plan.costs.latency else 1,
        sqnr_db=decibels(plan.costs.noise),
        activation_bytes=math.ceil(plan.costs.memory),
        skipped=skipped_ops(module, graph, plan, patterns, declared),
        notes=[*patterns.notes, *warnings(graph, plan, types, evidence)],
        dot=dot_of(graph) if options.dot else None,
    )
    return plan.picks, types, report


def _refuse_open_sizes(module: Module) -> None:
    for op in module.walk():
        for value in floats_defined_by(op):
            if isinstance(value.type, ShapedType) and value.type.static_shape is None:
                raise InputError(
                    f"max_activation_memory needs static shapes, but %{value.id} is {value.type}",
                    op.place,
                )


def dot_of(graph: ConstraintGraph) -> str:
    from quantsat.solver.graph.export import describe, to_dot  # Its models are slow to import.

    return to_dot(describe(graph))
